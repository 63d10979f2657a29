"""Encodes a bank of settings: checksum, version, table rows, padding and presets."""

from collections.abc import Sequence

from patterncc.abi.register_map import BANK_HEADER_WORDS, BANK_VERSION_OFFSET, RegisterMap
from patterncc.abi.table_encoding import to_signed_word


def encode_bank(
    register_map: RegisterMap,
    recipe_id: int,
    version: int,
    table_words: Sequence[int],
    preset_words: Sequence[int],
) -> list[int]:
    """Return a whole bank. Only a program with `register_map` and `recipe_id` accepts it."""
    used_word_count = BANK_HEADER_WORDS + len(table_words) + len(preset_words)
    padding = [0] * (register_map.bank_words - used_word_count)
    body = [version, *table_words, *padding, *preset_words]
    mask = get_checksum_mask(register_map)
    terms = (word * (offset | mask) for offset, word in enumerate(body, BANK_VERSION_OFFSET))
    checksum = compute_checksum_seed(register_map, recipe_id) + sum(terms)
    return [to_signed_word(checksum), checksum >> 16, *body]


def get_checksum_mask(register_map: RegisterMap) -> int:
    """A word's weight is `offset | mask`: never 0, and too small for the sum to overflow."""
    return -128 if register_map.bank_words <= 960 else -16


def compute_checksum_seed(register_map: RegisterMap, recipe_id: int) -> int:
    program_id = register_map.compute_program_id(None)
    return register_map.layout_id + 2**8 * recipe_id + 2**10 * program_id
