"""Checks a staged bank of settings, and commits it atomically to double-buffered memory."""

from collections.abc import Iterator, Sequence

from patterncc.abi.bank_encoding import compute_checksum_seed, get_checksum_mask
from patterncc.abi.preset_encoding import list_presets
from patterncc.abi.register_map import (
    BANK_VERSION_OFFSET,
    Command,
    Status,
    compute_recipe_id,
    count_stage_words,
)
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import Relation
from patterncc.ir.scan_program import (
    ALWAYS,
    FIRST_SCAN,
    NEVER,
    ArrayElement,
    Break,
    Coil,
    Compare,
    Compute,
    Condition,
    Copy,
    CountedLoop,
    DoubleWord,
    Move,
    Rung,
    Section,
    Statement,
    Variable,
    make_and,
    make_increment,
    make_or,
    make_rung,
    negate,
)
from patterncc.lowering.scope import Scope


def lower_settings(scope: Scope, recipe: Recipe | None, default_bank: Sequence[int]) -> Section:
    """Lower the commit logic. `default_bank` is loaded when a crop begins without settings."""
    word_count = scope.register_map.bank_words
    staging = scope.get_register("inbox")
    bank_0, bank_1 = scope.get_register("bank_0"), scope.get_register("bank_1")
    active_bank = scope.get_register("active_bank")
    is_bank_1_active = scope.declare_bit("in bank 1")
    is_pending = scope.get_status_bit(Status.PENDING)
    is_valid = scope.declare_bit("inbox good")

    needs_default = make_and(scope.crop_begins, negate(scope.loaded)) if default_bank else NEVER
    is_requested = make_or(
        make_and(is_pending, negate(scope.checking_bank)),
        FIRST_SCAN,
        scope.get_command_bit(Command.COMMIT),
        needs_default,
    )
    body: list[Statement] = [
        make_rung(
            FIRST_SCAN,
            Copy(staging[0], bank_0[0], word_count),
            comment="Load the retained settings",
        ),
        make_rung(Compare(active_bank, Relation.NE, 0), Coil(is_bank_1_active)),
        make_rung(make_and(is_bank_1_active, FIRST_SCAN), Copy(staging[0], bank_1[0], word_count)),
        make_rung(
            needs_default,
            *(Move(staging[offset], word) for offset, word in enumerate(default_bank)),
            comment="Stage the compiled-in times",
        ),
        make_rung(
            is_requested, Coil(is_pending), comment="Check the inbox, but only between cycles"
        ),
        *_lower_checksum(
            scope, compute_recipe_id(recipe), make_and(is_pending, scope.between_cycles)
        ),
    ]
    if recipe:
        body += _lower_limit_checks(scope, recipe)
    checksum_matches = Compare(_get_checksum(scope), Relation.EQ, DoubleWord(staging, 0))
    body += [
        make_rung(
            make_and(scope.checking_bank, checksum_matches),
            Coil(is_valid),
            Copy(scope.get_register("live")[0], staging[0], word_count),
            comment="Activate and retain the checked settings",
        ),
        make_rung(
            make_and(is_valid, is_bank_1_active),
            Copy(bank_0[0], staging[0], word_count),
            Move(active_bank, 0),
            comment="The bank in use is never written: one word switches to the other",
        ),
        make_rung(
            make_and(is_valid, negate(is_bank_1_active)),
            Copy(bank_1[0], staging[0], word_count),
            Move(active_bank, 1),
        ),
        make_rung(make_or(is_valid, scope.loaded), Coil(scope.loaded)),
    ]
    return Section("Settings", tuple(body))


def _get_checksum(scope: Scope) -> Variable:
    return scope.declare_variable("checksum", "long")


def _get_offset(scope: Scope) -> Variable:
    return scope.declare_variable(
        "position", "int", description="the word of the inbox being checked"
    )


def _lower_checksum(scope: Scope, recipe_id: int, should_check: Condition) -> list[Statement]:
    """Compute the checksum of `encode_bank` over the staged bank, in one scan."""
    register_map = scope.register_map
    checksum, offset = _get_checksum(scope), _get_offset(scope)
    word = scope.declare_variable("word", "int", description="scratch")
    weight = scope.declare_variable("weight", "int")
    loop_body = (
        make_rung(negate(scope.checking_bank), Break()),
        make_rung(
            ALWAYS,
            Move(word, scope.get_register("inbox")[offset]),
            Compute(weight, offset, "OR", get_checksum_mask(register_map)),
            Compute(scope.scratch_long, word, "*", weight),
            make_increment(checksum, scope.scratch_long),
            make_increment(offset),
        ),
    )
    return [
        make_rung(
            should_check,
            Coil(scope.checking_bank),
            Move(checksum, compute_checksum_seed(register_map, recipe_id)),
            Move(offset, BANK_VERSION_OFFSET),
        ),
        CountedLoop(register_map.bank_words - BANK_VERSION_OFFSET, loop_body),
    ]


def _lower_limit_checks(scope: Scope, recipe: Recipe) -> list[Statement]:
    """Invalidate the checksum if a preset of any stage is outside its limits."""
    staging = scope.get_register("inbox")
    preset_offset = scope.register_map.preset_offset
    if len(recipe.stages) == 1:
        return [*_lower_stage_checks(scope, recipe, staging[preset_offset])]
    offset = _get_offset(scope)
    stage_words = count_stage_words(recipe)
    stage_copy = scope.declare_variable("checked stage", "int", stage_words)
    loop_body = (
        make_rung(negate(scope.checking_bank), Break()),
        make_rung(
            ALWAYS,
            Copy(stage_copy[0], staging[offset], stage_words),
            make_increment(offset, stage_words),
        ),
        *_lower_stage_checks(scope, recipe, stage_copy[0]),
    )
    return [
        make_rung(scope.checking_bank, Move(offset, preset_offset)),
        CountedLoop(len(recipe.stages), loop_body),
    ]


def _lower_stage_checks(scope: Scope, recipe: Recipe, first_word: ArrayElement) -> Iterator[Rung]:
    for preset in list_presets(recipe, scope.plant):
        offset = first_word.offset + preset.offset
        value = DoubleWord(first_word.array, offset) if preset.is_long else first_word.array[offset]
        low, high = preset.limits
        unit = "s" if preset.is_long else "counts"
        is_out_of_range = make_or(
            Compare(value, Relation.LT, low), Compare(value, Relation.GT, high)
        )
        yield make_rung(
            make_and(is_out_of_range, scope.checking_bank),
            make_increment(_get_checksum(scope)),
            comment=f"Limits of {preset.name}: {low} to {high} {unit}",
        )
