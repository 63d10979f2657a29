"""What a well-formed bank of settings is: as a predicate on terms, and as a seeded generator."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from patterncc.abi.register_map import BANK_HEADER_WORDS, BANK_VERSION_OFFSET, RegisterMap
from patterncc.ir.alarms import RULE_SLOT_COUNT
from patterncc.ir.features import MAX_WINDOW_LENGTH
from patterncc.ir.plant import INT_MAX
from patterncc.ir.recipe import MAX_DAYS, MAX_SECONDS, SECONDS_PER_DAY
from patterncc.ir.rules import RuleSet
from patterncc.simulator import machine_ir
from patterncc.verify.equivalence.events import WriteFieldEvent
from patterncc.verify.equivalence.terms import IntegerTerm, TermBuilder
from patterncc.verify.testing.random_rules import generate_random_rules

ROW_WORDS = 4
_BELOW, _EQUAL, _ABOVE, _ORDER, _CHAIN, _VOTE, _PICK, _EXTRA = (1 << bit for bit in range(8))
_TABLE_COUNT = 300  # the number of seeds for random tables
_FULL_TABLE_COUNT = 12  # the tables of the first seeds fill the bank
_MAX_CHECKED_TABLES = 12
_MAX_WEIGHT = 127


class PresetLimits(NamedTuple):
    offset: int  # among the preset words
    is_long: bool
    low: int
    high: int


@dataclass(frozen=True)
class BankFormat:
    """The compiler's side of an upload, which `verify` is given because it cannot import it."""

    register_map: RegisterMap
    presets: Sequence[int]  # the words of the recipe
    limits: Sequence[PresetLimits]
    rows: Sequence[int]  # the words of the rules
    encode_rules: Callable[[RuleSet], list[int] | None]  # None if they do not fit
    encode_bank: Callable[[int, Sequence[int], Sequence[int]], list[int]]  # version, rows, presets
    _tables: dict[int, list[int] | None] = field(default_factory=dict)

    def get_table(self, seed: int) -> Sequence[int]:
        """Return the rows of seeded random rules, or `rows` if those do not fit."""
        if self.rows and seed not in self._tables:
            rng = random.Random(seed)
            capacity = self.register_map.bank_words - self.register_map.preset_words
            if seed < _FULL_TABLE_COUNT:
                self._tables[seed] = self._fill_table(
                    generate_random_rules(self.register_map.plant, rng, capacity // 3)
                )
            else:
                self._tables[seed] = self.encode_rules(
                    generate_random_rules(self.register_map.plant, rng)
                )
        return self._tables.get(seed) or self.rows

    def _fill_table(self, rules: RuleSet) -> list[int] | None:
        """Return the rows of about as many of `rules` as fit, found by bisection."""
        low = 0
        high = len(rules.rules)
        rows = None
        while low < high:
            middle = (low + high + 1) // 2
            if encoded := self.encode_rules(replace(rules, rules=rules.rules[:middle])):
                low = middle
                rows = encoded
            else:
                high = middle - 1
        return rows

    def generate_upload(
        self, rng: random.Random, constants: Sequence[int], invalid_rate: float
    ) -> WriteFieldEvent:
        """Return a bank that is well formed, or else one that the reference build must reject."""
        has_build_rules = not self.rows or rng.random() < 0.3
        table_seed = rng.randrange(rng.choice([_FULL_TABLE_COUNT, _TABLE_COUNT, _TABLE_COUNT]))
        rows = self.rows if has_build_rules else self.get_table(table_seed)
        presets = list(self.presets)
        version = rng.choice([1, 2, 77, INT_MAX])
        details = [] if has_build_rules else ["other rules"]
        values = self._choose_presets(rng, constants) if rng.random() < 0.85 else {}
        checksum_error = 0
        if self.limits and rng.random() < invalid_rate:
            limits = rng.choice(self.limits)
            value_range = machine_ir.DINT if limits.is_long else machine_ir.INT
            invalid_value = rng.choice(
                [limits.low - 1, limits.high + 1] * 4 + [-1, -(2**16), *value_range]
            )
            if (
                not limits.low <= invalid_value <= limits.high
                and value_range.wrap_value(invalid_value) == invalid_value
            ):
                values[limits] = invalid_value
                # The program rejects it by adding 1 to the checksum, so that error is left out.
                checksum_error = rng.choice([0, 0, 0, 0, -1, 2])
                details.append(f"the preset {invalid_value}, outside {limits.low} to {limits.high}")
        for limits, value in values.items():
            _store_preset(presets, limits, value)
        if values:
            details.insert(0, f"the presets {_format_presets(presets, self.limits)}")
        bank = self.encode_bank(version, rows, presets)
        bank[0] = machine_ir.INT.wrap_value(bank[0] + checksum_error)
        are_presets_valid = all(
            limits.low <= value <= limits.high for limits, value in values.items()
        )
        if checksum_error:
            details.append("a wrong checksum")
        elif rng.random() < invalid_rate and are_presets_valid:
            index = rng.choice([0, 1, 2, -2, -1, -1, rng.randrange(len(bank))]) % len(bank)
            bank[index] ^= 16
            bank[0] = machine_ir.INT.wrap_value(bank[0] + rng.choice([0, 0, 1]))
            details.append(f"word {index} damaged")
        description = f"settings are staged, with {' and '.join(details) or 'those of the build'}"
        return WriteFieldEvent("inbox", tuple(bank), description)

    def list_boundary_uploads(self) -> Iterator[WriteFieldEvent]:
        """Yield the build's own bank with each preset in turn at and just past each limit."""
        for limits in self.limits:
            values = [limits.low - 1, limits.low, limits.high, limits.high + 1]
            if limits.is_long:  # one whose low word alone is within the limits
                values.append(limits.low + 2**16)
            for value in values:
                presets = list(self.presets)
                _store_preset(presets, limits, value)
                yield self.reencode_bank([0, 0, 1, *presets])

    def list_full_uploads(self) -> Iterator[WriteFieldEvent]:
        """Yield banks whose tables leave few rows unused."""
        for seed in range(_FULL_TABLE_COUNT) if self.rows else ():
            bank = self.encode_bank(1, self.get_table(seed), self.presets)
            yield WriteFieldEvent(
                "inbox", tuple(bank), "settings are staged, with many other rules"
            )

    def reencode_bank(self, words: Sequence[int]) -> WriteFieldEvent:
        """Return the bank with the build's rules, and the version and presets of `words`."""
        presets = words[len(words) - len(self.presets) :]
        bank = self.encode_bank(max(1, words[BANK_VERSION_OFFSET]), self.rows, presets)
        description = "settings are staged"
        if presets:
            description += f", with the presets {_format_presets(presets, self.limits)}"
        return WriteFieldEvent("inbox", tuple(bank), description)

    def _choose_presets(
        self, rng: random.Random, constants: Sequence[int]
    ) -> dict[PresetLimits, int]:
        """Choose mostly short times, so that a run has many rounds, and some limit values."""
        values = {}
        extreme_rate = rng.choice([0, 0, 0, 0.1, 0.5])
        for limits in self.limits:
            low = limits.low
            high = limits.high
            choices = [low, low + 1, low + rng.randrange(6), low + rng.randrange(40)]
            if high == MAX_DAYS * SECONDS_PER_DAY:  # the end of a stage
                choices = [
                    rng.randint(1, 60),
                    rng.randint(60, 400),
                    SECONDS_PER_DAY,
                    2 * SECONDS_PER_DAY,
                    3 * SECONDS_PER_DAY,
                ]
            elif high == MAX_SECONDS and rng.random() < 0.3:
                choices = [low + rng.randrange(400), low + rng.randrange(10_000)]
            if rng.random() < extreme_rate:
                choices = [low, high, high, high - 1, rng.randint(low, high), *constants]
            values[limits] = min(high, max(low, rng.choice(choices)))
        return values

    def build_bank_predicate(
        self, builder: TermBuilder, bank: Sequence[IntegerTerm]
    ) -> IntegerTerm:
        """Return whether each preset is within its limits, and each unused word is 0."""
        first_preset = len(bank) - len(self.presets)
        presets = bank[first_preset:]
        gap = (first_preset - BANK_HEADER_WORDS) % ROW_WORDS
        end = first_preset - gap  # the first row and the last two never hold predicates
        rows = (BANK_HEADER_WORDS, end - ROW_WORDS, end - 2 * ROW_WORDS)
        windows = [bank[row + word] for row in rows if row >= BANK_HEADER_WORDS for word in (0, 3)]
        unused = [*windows, *bank[end:first_preset]] if self.rows else []
        conditions = [builder.is_equal(word, 0) for word in unused]
        for offset, is_long, low, high in self.limits:
            value = (
                builder.join_words(*presets[offset : offset + 2]) if is_long else presets[offset]
            )
            conditions.append(builder.is_within(value, low, high))
        return builder.make_and(*conditions)

    def build_row_predicate(
        self, builder: TermBuilder, offset: IntegerTerm, row: Sequence[IntegerTerm]
    ) -> IntegerTerm:
        """Return whether the words `row` can be a row of a table, at `offset` in the bank."""
        radix = self.register_map.history_words
        class_count = len(self.register_map.classes)
        window, order, operand, right_window = row
        is_equal = builder.is_equal
        is_within = builder.is_within
        apply_operator = builder.apply_operator
        flags = apply_operator("&", order, 255)
        value = apply_operator("//", order, 256)

        def has_flags(*combinations: int) -> IntegerTerm:
            return builder.make_or(*(is_equal(flags, combination) for combination in combinations))

        def has_predicate_flags(extra_flags: int) -> IntegerTerm:
            relations = (_ABOVE, _BELOW | _EQUAL, _BELOW | _ABOVE, _EQUAL)
            return has_flags(
                *(relation | chain | extra_flags for relation in relations for chain in (0, _CHAIN))
            )

        length = apply_operator("/", window, radix)
        left_start = apply_operator("-", window, apply_operator("*", length, radix))
        right_start = apply_operator(
            "-", right_window, apply_operator("*", apply_operator("/", right_window, radix), radix)
        )
        is_class = is_within(value, 1, class_count)
        has_no_value = is_equal(value, 0)
        is_predicate_row = builder.make_and(
            is_within(length, 1, min(MAX_WINDOW_LENGTH, self.register_map.plant.sample_count)),
            is_within(left_start, 1, apply_operator("-", radix, length)),
            builder.is_at_most(0, right_window),
            builder.is_at_most(right_start, apply_operator("-", radix, length)),
            builder.make_or(
                builder.make_and(has_predicate_flags(0), has_no_value),
                builder.make_and(
                    has_predicate_flags(_VOTE), is_within(value, -_MAX_WEIGHT - 1, _MAX_WEIGHT)
                ),
                builder.make_and(has_predicate_flags(_VOTE | _PICK), is_class),
            ),
        )
        is_wait = builder.make_or(
            builder.make_and(
                is_equal(order, _ORDER | _ABOVE | _PICK),
                is_within(operand, 1, self.register_map.plant.sample_count),
            ),
            builder.make_and(is_equal(order, _ORDER | _ABOVE), is_equal(operand, INT_MAX)),
        )
        other_kinds = builder.make_or(
            is_wait,
            is_equal(order, 0),
            is_equal(order, _CHAIN | _EXTRA),
            builder.make_and(
                has_flags(_VOTE | _PICK, _PICK | _EXTRA, _PICK | _EXTRA | _VOTE), is_class
            ),
            builder.make_and(is_equal(order, _ORDER | _BELOW), is_within(operand, 0, class_count)),
            builder.make_and(
                has_flags(_ORDER | _EQUAL | _CHAIN), is_within(value, 1, 1 << RULE_SLOT_COUNT - 1)
            ),
        )
        is_other_row = builder.make_and(is_equal(window, 0), is_equal(right_window, 0), other_kinds)
        last_offset = self.register_map.bank_words - self.register_map.preset_words - ROW_WORDS
        return builder.make_and(
            is_within(offset, BANK_HEADER_WORDS, last_offset),
            is_equal(apply_operator("&", offset, ROW_WORDS - 1), BANK_HEADER_WORDS % ROW_WORDS),
            builder.make_implication(is_equal(offset, BANK_HEADER_WORDS), is_wait),
            builder.make_or(is_predicate_row, is_other_row),
        )

    def check_row_predicate(self) -> bool:
        """Return whether every table encoded so far satisfies `build_row_predicate`."""
        builder = TermBuilder()
        rows = {
            (
                BANK_HEADER_WORDS + start,
                tuple(table[start : start + ROW_WORDS]),
            )
            for table in (
                self.rows,
                *filter(None, list(self._tables.values())[:_MAX_CHECKED_TABLES]),
            )
            for start in range(0, len(table), ROW_WORDS)
        }
        return all(self.build_row_predicate(builder, *row) == 1 for row in rows)


def _store_preset(presets: list[int], limits: PresetLimits, value: int) -> None:
    presets[limits.offset] = machine_ir.INT.wrap_value(value)
    if limits.is_long:
        presets[limits.offset + 1] = value >> 16


def _format_presets(presets: Sequence[int], all_limits: Sequence[PresetLimits]) -> str:
    values = (
        machine_ir.WORD.wrap_value(presets[offset]) + (presets[offset + 1] << 16)
        if is_long
        else presets[offset]
        for offset, is_long, _, _ in all_limits
    )
    return ", ".join(map(str, values))
