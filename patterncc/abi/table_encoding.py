"""Encodes rules as the instructions that the table engine executes.

An instruction is a row of four words. With R the length of `history`:

    0  R x window length + the history offset of the added window
    1  256 x value + opcode (a negative value is one lower, since division rounds toward zero)
    2  the low word of the threshold, or else the operand
    3  R x the high word of the threshold + the history offset of the subtracted window, or 0

A threshold is stored with `get_threshold_bias` added, so that its high word is never negative.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntFlag, auto
from operator import itemgetter
from typing import assert_never

from patterncc.abi.register_map import BANK_HEADER_WORDS, RegisterMap
from patterncc.ir.alarms import FLAGS_PER_WORD, RULE_SLOT_COUNT
from patterncc.ir.features import MAX_WINDOW_LENGTH, MeanDifference, Window, WindowMean
from patterncc.ir.plant import INT_MAX
from patterncc.ir.rules import Predicate, Relation, Rule, RuleSet
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.parameters import format_parameter

ROW_WORDS = 4
MAX_ROW_VALUE = 127


class OpcodeFlags(IntFlag):
    """The flags of an instruction. With ORDER, the first three select a control instruction.

    The member names appear in generated code.
    """

    BELOW = auto()  # the rule fails if the sum is below the threshold
    EQUAL = auto()
    ABOVE = auto()
    ORDER = auto()
    CHAIN = auto()  # continues the rule of the previous row
    VOTE = auto()  # unless the rule failed, record a match and add `value` to the score
    PICK = auto()  # the class `value` leads if the score is at least the best; then clear the score
    EXTRA = auto()  # unless the rule failed, add the operand to the score


# Give the verdict. The operand is the code of the default class.
FINISH = OpcodeFlags.ORDER | OpcodeFlags.BELOW
# Raise the alarms in the mask `value`, unless a sensor in the mask `operand` is faulty.
RAISE = OpcodeFlags.ORDER | OpcodeFlags.EQUAL
# Stall until the sample `operand` is taken.
WAIT = OpcodeFlags.ORDER | OpcodeFlags.ABOVE

FAILURE_FLAGS = frozendict(
    {
        Relation.LE: OpcodeFlags.ABOVE,
        Relation.GT: OpcodeFlags.BELOW | OpcodeFlags.EQUAL,
        Relation.EQ: OpcodeFlags.BELOW | OpcodeFlags.ABOVE,
        Relation.NE: OpcodeFlags.EQUAL,
    }
)


@dataclass(frozen=True)
class TableInstruction:
    opcode: OpcodeFlags
    value: int = 0
    operand: int = 0
    predicate: Predicate | None = None


_END_OF_TABLE = TableInstruction(WAIT, operand=INT_MAX)

type _WeightedRule = tuple[Rule, int]


def get_threshold_bias(register_map: RegisterMap) -> int:
    """Return the bias that the widest window needs, or else the largest that a row can hold."""
    plant = register_map.plant
    counts = [count for sensor in plant.sensors for count in (0, *sensor.valid_counts)]
    max_total = (max(counts) - min(counts)) * min(MAX_WINDOW_LENGTH, plant.sample_count)
    max_high_word = INT_MAX // register_map.history_words // 2
    return max(1, min(max_total // 2**16 + 1, max_high_word)) * 2**16


def get_row_capacity(register_map: RegisterMap) -> int:
    free_words = register_map.preset_offset - BANK_HEADER_WORDS
    return max(0, free_words) // ROW_WORDS


def to_signed_word(value: int) -> int:
    """Return the low 16 bits of `value` as a signed integer."""
    return (value + 2**15) % 2**16 - 2**15


def build_table(
    optimized_rules: RuleSet | None, register_map: RegisterMap
) -> list[TableInstruction]:
    """Return the instructions for `optimized_rules`, in the order of the samples that they need.

    A table without rules never gives a verdict, which raises the "not judged" alarm.
    """
    if optimized_rules is None:
        return [_END_OF_TABLE]
    build_rows = _build_decision_list_rows if optimized_rules.is_ordered else _build_voting_rows
    default_code = _get_class_code(optimized_rules.default, register_map)
    blocks = [
        (rule.last_sample, _build_alarm_rows(rule, register_map)) for rule in optimized_rules.alarms
    ]
    decision_sample = optimized_rules.get_decision_sample(register_map.plant.sample_count)
    finish = TableInstruction(FINISH, operand=default_code)
    blocks.append((decision_sample, [*build_rows(optimized_rules, register_map), finish]))

    rows = []
    awaited_sample = 0
    for due_sample, block in sorted(blocks, key=itemgetter(0)):
        if due_sample > awaited_sample:
            # A WAIT row counts as failed, so PICK only clears the score of an aborted cycle.
            rows.append(TableInstruction(WAIT | OpcodeFlags.PICK, operand=due_sample))
        rows += block
        awaited_sample = due_sample
    return [*rows, _END_OF_TABLE]


def encode_table(optimized_rules: RuleSet | None, register_map: RegisterMap) -> list[int]:
    """Return the table's words. Raise InputError if they exceed a bank."""
    rows = build_table(optimized_rules, register_map)
    excess_row_count = len(rows) - get_row_capacity(register_map)
    if excess_row_count > 0:
        required_words = register_map.bank_words + ROW_WORDS * excess_row_count
        raise InputError(
            f"the rules need {len(rows)} table rows, {excess_row_count} more than a bank holds",
            "Reduce them with `patterncc shrink`, or compile without "
            f"{format_parameter('table', True)}.\nOr set bank = {required_words} under [memory], "
            "and retain enough words for two such banks.",
            register_map.plant.get_location("memory.bank"),
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    return [word for row in rows for word in _encode_row(row, register_map)]


def _encode_row(row: TableInstruction, register_map: RegisterMap) -> tuple[int, int, int, int]:
    opcode_word = row.value * 256 + row.opcode - (256 if row.value < 0 else 0)
    if row.predicate is None:
        return 0, opcode_word, row.operand, 0

    def get_history_offset(window: Window) -> int:
        return register_map.history_offsets[window.sensor] + window.first

    feature = row.predicate.feature
    match feature:
        case WindowMean(window):
            window_length = window.length
            added_offset, subtracted_offset = get_history_offset(window), 0
        case MeanDifference(left, right):
            window_length = left.length
            added_offset, subtracted_offset = get_history_offset(left), get_history_offset(right)
        case _:
            assert_never(feature)
    biased_threshold = row.predicate.threshold_total + get_threshold_bias(register_map)
    high_word, low_word = divmod(biased_threshold, 2**16)
    radix = register_map.history_words
    first_word = radix * window_length + added_offset
    last_word = radix * high_word + subtracted_offset
    if first_word > INT_MAX or not 0 <= last_word <= INT_MAX:
        message = "this window is too long for a table of so many samples"
        raise _create_limit_error(message, row.predicate.location)
    return first_word, opcode_word, to_signed_word(low_word), last_word


def _build_predicate_rows(rule: Rule) -> list[TableInstruction]:
    """Return a chained row for each predicate of `rule`, or one row that never fails."""
    rows = [
        TableInstruction(FAILURE_FLAGS[predicate.relation] | OpcodeFlags.CHAIN, predicate=predicate)
        for predicate in rule.predicates
    ]
    if not rows:
        return [TableInstruction(OpcodeFlags(0))]
    rows[0] = replace(rows[0], opcode=rows[0].opcode & ~OpcodeFlags.CHAIN)
    return rows


def _build_rule_rows(rule: Rule, effect: OpcodeFlags, value: int) -> list[TableInstruction]:
    """Return the predicate rows of `rule`, with `effect` and `value` merged into the last."""
    rows = _build_predicate_rows(rule)
    rows[-1] = replace(rows[-1], opcode=rows[-1].opcode | effect, value=value)
    return rows


def _build_alarm_rows(rule: Rule, register_map: RegisterMap) -> list[TableInstruction]:
    slot = register_map.rule_slots.index(str(rule.alarm))
    sensor_names = list(register_map.plant.sensors_by_name)
    sensor_indices = [sensor_names.index(name) for name in rule.sensors]
    if slot >= RULE_SLOT_COUNT:
        message = f"a table takes at most {RULE_SLOT_COUNT} ALARM names"
        raise _create_limit_error(message, rule.location)
    if max(sensor_indices, default=0) >= FLAGS_PER_WORD:
        message = f"in a table, ALARM rules can use only the first {FLAGS_PER_WORD} sensors"
        raise _create_limit_error(message, rule.location)
    sensor_mask = sum(1 << index for index in sensor_indices)
    raise_row = TableInstruction(RAISE | OpcodeFlags.CHAIN, value=1 << slot, operand=sensor_mask)
    return [*_build_predicate_rows(rule), raise_row]


def _build_decision_list_rows(
    rules: RuleSet, register_map: RegisterMap
) -> Iterator[TableInstruction]:
    """Yield the rules in reverse order, since every score is 0 and the later row wins a tie."""
    for rule in reversed(rules.rules):
        class_code = _get_class_code(rule.votes[0].label, register_map)
        yield from _build_rule_rows(rule, OpcodeFlags.VOTE | OpcodeFlags.PICK, class_code)


def _build_voting_rows(rules: RuleSet, register_map: RegisterMap) -> Iterator[TableInstruction]:
    """Yield the votes class by class, so that one word holds the score.

    The classes are in reverse order, since the later row wins a tie.
    """
    labels = rules.classes[::-1]
    rules_by_label: dict[str, list[_WeightedRule]] = {label: [] for label in labels}
    biases = dict.fromkeys(labels, 0)
    for rule in rules.rules:
        for label, weight in rule.votes:
            if rule.predicates:
                rules_by_label[label].append((rule, int(weight)))
            else:
                biases[label] += int(weight)

    # The score starts at 0, so every bias is relative to the first. Each PICK row loads the next.
    initial_scores = [bias - biases[labels[0]] for bias in biases.values()] + [0]
    pick_opcode = OpcodeFlags.PICK | OpcodeFlags.EXTRA
    if any(not rule.predicates for rule in rules.rules):
        pick_opcode |= OpcodeFlags.VOTE
    for index, (label, weighted_rules) in enumerate(rules_by_label.items()):
        _check_score_range(label, initial_scores[index], weighted_rules)
        for rule, points in weighted_rules:
            if abs(points) <= MAX_ROW_VALUE:
                yield from _build_rule_rows(rule, OpcodeFlags.VOTE, points)
            else:
                yield from _build_rule_rows(rule, OpcodeFlags.VOTE, 0)
                yield TableInstruction(OpcodeFlags.CHAIN | OpcodeFlags.EXTRA, operand=points)
        class_code = _get_class_code(label, register_map)
        yield TableInstruction(pick_opcode, value=class_code, operand=initial_scores[index + 1])


def _check_score_range(label: str, initial_score: int, weighted_rules: list[_WeightedRule]) -> None:
    positive_sum = sum(max(weight, 0) for _, weight in weighted_rules)
    negative_sum = sum(min(weight, 0) for _, weight in weighted_rules)
    # A PICK row that also records a match adds its class code before the score is cleared.
    max_score = initial_score + positive_sum + MAX_ROW_VALUE
    min_score = initial_score + negative_sum
    if max(max_score, -min_score, positive_sum, -negative_sum) <= INT_MAX:
        return
    heaviest = max(weighted_rules, key=lambda pair: abs(pair[1]), default=None)
    raise InputError(
        f'the weights for "{label}" add up to more than the {INT_MAX:,} that a table holds',
        f"Give the weights fewer digits, or compile without {format_parameter('table', True)}.",
        heaviest[0].location if heaviest else None,
        code=ErrorCode.LIMIT_EXCEEDED,
    )


def _get_class_code(label: str | None, register_map: RegisterMap) -> int:
    class_code = register_map.get_verdict_code(label)
    if class_code > MAX_ROW_VALUE:
        message = f"a table takes at most {MAX_ROW_VALUE} classes"
        raise _create_limit_error(message, register_map.plant.get_location("plc"))
    return class_code


def _create_limit_error(message: str, location: SourceLocation | None) -> InputError:
    hint = f"Change the rule, or compile without {format_parameter('table', True)}."
    return InputError(message, hint, location, code=ErrorCode.LIMIT_EXCEEDED)
