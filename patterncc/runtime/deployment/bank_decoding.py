"""Decodes the words of a bank to rules and times, in engineering units."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from patterncc.abi.preset_encoding import STAGE_END_OFFSET, get_setpoint_presets, get_time_presets
from patterncc.abi.register_map import BANK_HEADER_WORDS, RegisterMap, count_stage_words
from patterncc.abi.table_encoding import (
    FAILURE_FLAGS,
    FINISH,
    RAISE,
    ROW_WORDS,
    WAIT,
    OpcodeFlags,
    TableInstruction,
    get_threshold_bias,
)
from patterncc.ir.alarms import RULE_SLOT_COUNT
from patterncc.ir.features import Feature, MeanDifference, Window, WindowMean
from patterncc.ir.plant import INT_MAX, Plant
from patterncc.ir.recipe import SECONDS_PER_DAY, Recipe
from patterncc.ir.rules import Predicate, Rule, RuleSet, Vote
from patterncc.runtime.modbus.plc_client import join_longs

_COMPARISON_FLAGS = OpcodeFlags.BELOW | OpcodeFlags.EQUAL | OpcodeFlags.ABOVE
_RELATIONS_BY_FAILURE_FLAGS = frozendict(
    {flags: relation for relation, flags in FAILURE_FLAGS.items()}
)


def split_bank(bank: Sequence[int], register_map: RegisterMap) -> tuple[list[int], list[int]]:
    """Return the table words of `bank`, including the unused ones, and its preset words."""
    preset_offset = register_map.preset_offset
    return list(bank[BANK_HEADER_WORDS:preset_offset]), list(bank[preset_offset:])


def resolve_slot_names(register_map: RegisterMap, recorded_names: Sequence[str]) -> tuple[str, ...]:
    """Return each ALARM slot's name: the one in `recorded_names`, or else its default name."""
    default_names = [alarm.name for alarm in register_map.alarms[:RULE_SLOT_COUNT]]
    padded_names = [*recorded_names, *[""] * RULE_SLOT_COUNT]
    return tuple(
        name or default_name
        for name, default_name in zip(padded_names, default_names, strict=False)
    )


def get_control_opcode(row: TableInstruction) -> OpcodeFlags | None:
    """Return the control opcode of `row`, such as WAIT, FINISH or RAISE, or None if it has none."""
    if OpcodeFlags.ORDER not in row.opcode:
        return None
    return row.opcode & (_COMPARISON_FLAGS | OpcodeFlags.ORDER)


def decode_rows(words: Sequence[int], register_map: RegisterMap) -> Iterator[TableInstruction]:
    """Yield the rows in `words` up to the table's end, with thresholds in the sensors' units."""
    for offset in range(0, len(words) - ROW_WORDS + 1, ROW_WORDS):
        left_word, opcode_word, operand, right_word = words[offset : offset + ROW_WORDS]
        value = (opcode_word >> 8) + (opcode_word < 0)  # a negative high byte is stored minus 1
        row = TableInstruction(OpcodeFlags(opcode_word & 0xFF), value, operand)
        if get_control_opcode(row) == WAIT and operand == INT_MAX:
            return
        length, left_position = divmod(left_word, register_map.history_words)
        threshold_high_word, right_position = divmod(right_word, register_map.history_words)
        if length:
            feature = _decode_feature(left_position, right_position, length, register_map)
            biased_total = join_longs([operand, threshold_high_word])[0]
            total = biased_total - get_threshold_bias(register_map)
            threshold = decode_total(feature, total, register_map.plant)
            relation = _RELATIONS_BY_FAILURE_FLAGS[row.opcode & _COMPARISON_FLAGS]
            row = replace(row, predicate=Predicate(feature, relation, threshold))
        yield row


def _decode_feature(
    left_position: int, right_position: int, length: int, register_map: RegisterMap
) -> Feature:
    """Return the feature of a row. A `right_position` of 0 means that nothing is subtracted."""
    left = _decode_window(left_position, length, register_map)
    if not right_position:
        return WindowMean(left)
    return MeanDifference(left, _decode_window(right_position, length, register_map))


def _decode_window(position: int, length: int, register_map: RegisterMap) -> Window:
    """Return the window of `length` samples that starts at word `position` of the history."""
    offsets = register_map.history_offsets
    sensors = reversed(register_map.plant.sensors)
    sensor = next(sensor for sensor in sensors if offsets[sensor.name] < position)
    first_sample = position - offsets[sensor.name]
    return Window(sensor.name, first_sample, first_sample + length - 1, sensor.is_scalar)


def decode_total(feature: Feature, total: Fraction | int, plant: Plant) -> Fraction | str:
    """Convert `total` from counts to a value of `feature`: a number, or a nominal value."""
    nominal_values = plant.sensors_by_name[feature.sensor].nominal_values
    counts = Fraction(total, feature.divisor)
    if 1 <= counts <= len(nominal_values):
        return nominal_values[int(counts) - 1]
    return feature.to_value(total, plant)


def decode_rules(
    words: Sequence[int], register_map: RegisterMap, slot_names: Sequence[str] = ()
) -> RuleSet | None:
    """Return rules with the verdicts and alarms of the table in `words`; None if it is empty."""
    decoder = _RuleDecoder(register_map, resolve_slot_names(register_map, slot_names))
    for row in decode_rows(words, register_map):
        decoder.decode_instruction(row)
    return decoder.build_rule_set()


class _RuleDecoder:
    """Visits the rows in the order of the table engine, and records the effect of each."""

    def __init__(self, register_map: RegisterMap, slot_names: Sequence[str]) -> None:
        self.register_map = register_map
        self.slot_names = slot_names
        self.predicates: tuple[Predicate, ...] = ()
        self.alarm_rules: list[Rule] = []
        self.decision_list_rules: list[Rule] = []  # in reverse order
        self.pending_votes: list[tuple[tuple[Predicate, ...], int]] = []  # of the current class
        self.votes: dict[tuple[Predicate, ...], list[Vote]] = {}
        self.classes: list[str] = []
        self.bias = 0
        self.wait_sample = 0
        self.finish_operands: tuple[int, int] | None = None  # decision sample, default class code

    def decode_instruction(self, row: TableInstruction) -> None:
        if OpcodeFlags.CHAIN not in row.opcode:
            self.predicates = ()
        if row.predicate:
            self.predicates += (row.predicate,)
        control_opcode = get_control_opcode(row)
        if control_opcode == WAIT:
            self.wait_sample = row.operand
        elif control_opcode == FINISH:
            self.finish_operands = self.wait_sample, row.operand
        elif control_opcode == RAISE:
            alarm_name = self.slot_names[row.value.bit_length() - 1]
            self.alarm_rules.append(Rule(self.predicates, alarm=alarm_name))
        elif OpcodeFlags.PICK | OpcodeFlags.EXTRA in row.opcode:
            self._close_class(row)
        elif OpcodeFlags.PICK in row.opcode:
            vote = Vote(self.register_map.classes[row.value - 1])
            self.decision_list_rules.append(Rule(self.predicates, (vote,)))
        elif OpcodeFlags.VOTE in row.opcode:
            self.pending_votes.append((self.predicates, row.value))
        elif OpcodeFlags.EXTRA in row.opcode:
            self.pending_votes[-1] = (self.predicates, row.operand)

    def _close_class(self, row: TableInstruction) -> None:
        label = self.register_map.classes[row.value - 1]
        if OpcodeFlags.VOTE in row.opcode:
            self.pending_votes.append(((), self.bias))
        for predicates, weight in self.pending_votes:
            self.votes.setdefault(predicates, []).insert(0, Vote(label, Fraction(weight)))
        self.classes.insert(0, label)
        self.pending_votes = []
        self.bias = row.operand

    def build_rule_set(self) -> RuleSet | None:
        if self.finish_operands is None:
            return None
        decision_sample, default_code = self.finish_operands
        plant = self.register_map.plant
        rules = self.decision_list_rules[::-1] or [
            Rule(predicates, tuple(votes)) for predicates, votes in self.votes.items()
        ]
        return RuleSet(
            rules=tuple(rules),
            classes=tuple(self.classes or self.register_map.classes),
            sensors=tuple(plant.sensors_by_name),
            alarms=tuple(self.alarm_rules),
            default=self.register_map.classes[default_code - 1] if default_code else None,
            is_ordered=bool(self.decision_list_rules),
            decide_at=None if decision_sample == plant.sample_count else decision_sample,
        )


def decode_recipe(preset_words: Sequence[int], structure: Recipe, plant: Plant) -> Recipe:
    """Return `structure` with the days, times and setpoints in `preset_words`."""
    scales = {output.name: output.scale for output in plant.outputs if output.scale}
    stage_word_count = count_stage_words(structure)
    stages = []
    start_age = 0
    for index, stage in enumerate(structure.stages):
        words = preset_words[index * stage_word_count : (index + 1) * stage_word_count]
        longs = join_longs(words[: stage_word_count - len(structure.setpoints)])
        times = {
            name: longs[preset.offset // 2]
            for name, preset in get_time_presets(structure, plant).items()
        }
        setpoints = {
            name: scales[name].to_reading(words[preset.offset])
            for name, preset in get_setpoint_presets(structure, plant).items()
        }
        days = (longs[STAGE_END_OFFSET] - start_age) // SECONDS_PER_DAY
        stages.append(replace(stage, days=days, times=times, setpoints=setpoints))
        start_age = longs[STAGE_END_OFFSET]
    return Recipe(structure.loops, tuple(stages))
