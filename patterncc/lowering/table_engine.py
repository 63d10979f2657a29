"""The table engine: an interpreter for `abi.table_encoding` that executes some rows per scan."""

from typing import NamedTuple

from patterncc.abi.register_map import BANK_HEADER_WORDS
from patterncc.abi.table_encoding import (
    FINISH,
    RAISE,
    ROW_WORDS,
    WAIT,
    OpcodeFlags,
    get_threshold_bias,
)
from patterncc.ir.features import MAX_WINDOW_LENGTH
from patterncc.ir.plant import INT_MAX
from patterncc.ir.rules import Relation
from patterncc.ir.scan_program import (
    ALWAYS,
    Break,
    Coil,
    Compare,
    Compute,
    Condition,
    Copy,
    CountedLoop,
    Divide,
    DoubleWord,
    FlagWord,
    Move,
    Pack,
    Rung,
    Statement,
    Unpack,
    Word,
    make_and,
    make_increment,
    make_or,
    make_rung,
    negate,
)
from patterncc.lowering.detector import RuleLogic
from patterncc.lowering.scope import Scope
from patterncc.lowering.table_engine_lag import FaultHistory


class EnginePlan(NamedTuple):
    rows_per_scan: int
    can_lag: bool = False  # a table can take longer than one period


def lower_engine(scope: Scope, plan: EnginePlan) -> RuleLogic:
    return TableEngine(scope).lower_engine(plan)


class TableEngine:
    """The engine's variables in `scope`, and the rungs that use them.

    Values share arrays so that one Divide, Copy or DoubleWord can handle two adjacent words.
    """

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        declare = scope.declare_variable
        self._cursor = declare(
            "cursor", "int", description="the offset of the next row in the active settings"
        )
        self._best = declare("lead", "int", 2, description="the best score, and its class")
        self._row = declare(
            "row", "int", 5, description="this row; then its threshold and subtracted index"
        )
        self._operand = self._row[2]
        self._subtracted_index = self._row[4]
        self._tally = declare(
            "tally", "int", 5, description="a sample, a zero, the score, and this row's value"
        )
        self._scratch = self._tally[0]
        self._zero = self._tally[1]
        self._score = self._tally[2]
        self._value = self._tally[3]
        window = declare("window", "int", 2, description="samples left to add, and the added index")
        self._samples_left = window[0]
        self._added_index = window[1]
        self._total = declare("sum", "long", description="the signed sum of this row's samples")
        self._failed = scope.declare_bit("failed", "a test of this rule has failed")
        self._matched = scope.declare_bit("matched", "a rule has matched in this cycle")
        self._opcode_bits = {
            flag: scope.declare_bit(f"row {str(flag.name).lower()}") for flag in OpcodeFlags
        }
        self._opcode = FlagWord(
            declare("row flags", "int", area="flags"), tuple(self._opcode_bits.values())
        )

        # The exit conditions of the loop over rows, and of the loop over a row's samples.
        self.is_idle = make_or(scope.between_cycles, negate(scope.loaded))
        self.is_window_summed = Compare(self._samples_left, Relation.LE, 0)

    def lower_engine(self, plan: EnginePlan) -> RuleLogic:
        scope = self._scope
        raised = scope.get_raised_word(0)
        loop_exits = [make_rung(self.is_idle, Break())]
        row_logic = [self._lower_fetch(), *self._lower_comparison(), *self._lower_votes()]
        if plan.can_lag:
            faults = FaultHistory(scope)
            fault_input = faults.any_fault
            prologue = [make_rung(ALWAYS, Move(raised, 0)), *faults.record_faults()]
            loop_exits.append(make_rung(faults.is_paused, Break()))
            row_logic += faults.recall_faults(self._has_flags(WAIT), self._operand)
            row_logic += self._lower_control(faults.due_faults)
            epilogue = [faults.publish_faults()]
        else:
            fault_flags = scope.get_fault_flags()[0]
            fault_input = scope.faulty
            prologue = [make_rung(ALWAYS, Move(raised, 0), Pack(fault_flags))]
            row_logic += self._lower_control(fault_flags.word)
            epilogue = []
        row_loop = CountedLoop(
            plan.rows_per_scan,
            (*loop_exits, *row_logic),
            "The rule engine: one row of the table each time",
        )
        return RuleLogic(
            body=[*prologue, row_loop, *epilogue],
            on_start=[Move(self._cursor, BANK_HEADER_WORDS), Move(self._best[0], -INT_MAX)],
            fault_input=fault_input,
            unavailable=negate(scope.loaded),
            inputs={"Loaded": scope.loaded},
            outputs={"Walking": scope.evaluating, "Raised": raised},
            arrays={"Settings": scope.get_register("live")},
        )

    def _has_flags(self, flags: OpcodeFlags) -> Condition:
        return make_and(*(self._opcode_bits[flag] for flag in reversed(list(flags))))

    def _lower_fetch(self) -> Rung:
        register_map, row = self._scope.register_map, self._row
        return make_rung(
            ALWAYS,
            Copy(row[0], self._scope.get_register("live")[self._cursor], ROW_WORDS),
            Move(self._opcode.word, row[1]),
            Unpack(self._opcode),
            Divide(self._value, row[1], 256),
            Divide(self._samples_left, row[0], register_map.history_words),  # and `_added_index`
            Divide(row[3], row[3], register_map.history_words),  # and `_subtracted_index`
            Move(self._total, get_threshold_bias(register_map)),
            comment="Fetch and decode the row",
        )

    def _lower_comparison(self) -> list[Statement]:
        scope, total, sample = self._scope, self._total, self._scratch
        history = scope.get_register("history")
        long_sample: Word
        if all(sensor.valid_counts[0] >= 0 for sensor in scope.plant.sensors):
            # The zero word after the sample extends it to 32 bits at no cost.
            long_sample, extend_sample = DoubleWord(self._tally, 0), []
        else:
            long_sample, extend_sample = scope.scratch_long, [Move(scope.scratch_long, sample)]
        loop_body = (
            make_rung(self.is_window_summed, Break()),
            make_rung(
                ALWAYS,
                Move(sample, history[self._added_index]),
                *extend_sample,
                make_increment(total, long_sample),
                make_increment(self._added_index),
                make_increment(self._samples_left, -1),
            ),
            make_rung(
                Compare(self._subtracted_index, Relation.GT, 0),
                Move(sample, history[self._subtracted_index]),
                *extend_sample,
                Compute(total, total, "-", long_sample),
                make_increment(self._subtracted_index),
            ),
        )
        threshold = DoubleWord(self._row, 2)
        has_failed = make_or(
            make_and(self._has_flags(OpcodeFlags.CHAIN), self._failed),
            make_and(self._has_flags(OpcodeFlags.BELOW), Compare(total, Relation.LT, threshold)),
            make_and(self._has_flags(OpcodeFlags.EQUAL), Compare(total, Relation.EQ, threshold)),
            make_and(self._has_flags(OpcodeFlags.ABOVE), Compare(total, Relation.GT, threshold)),
        )
        return [
            CountedLoop(MAX_WINDOW_LENGTH, loop_body, "Sum the row's samples"),
            make_rung(has_failed, Coil(self._failed), comment="Compare the sum with the threshold"),
        ]

    def _lower_votes(self) -> list[Statement]:
        score = self._score
        holds = negate(self._failed)
        is_pick = self._has_flags(OpcodeFlags.PICK)
        casts_vote = make_and(holds, self._has_flags(OpcodeFlags.VOTE))
        has_matched = make_and(make_or(casts_vote, self._matched), negate(self._scope.start))
        return [
            make_rung(
                make_and(holds, is_pick, Compare(score, Relation.GE, self._best[0])),
                Copy(self._best[0], score, 2),  # the score, and the class code in `_value`
                comment="Record the best score and its class",
            ),
            make_rung(casts_vote, make_increment(score, self._value), comment="Count a vote"),
            make_rung(has_matched, Coil(self._matched)),
            # A table's first row has PICK, so this also initializes both words.
            make_rung(is_pick, Move(self._zero, 0), Move(score, 0)),
            make_rung(
                make_and(holds, self._has_flags(OpcodeFlags.EXTRA)),
                make_increment(score, self._operand),
            ),
        ]

    def _lower_control(self, fault_mask: Word) -> list[Statement]:
        """Execute RAISE, FINISH and WAIT. `fault_mask` has a bit for each faulty sensor."""
        scope, operand = self._scope, self._operand
        verdict = scope.get_register("verdict")
        raised = scope.get_raised_word(0)
        is_alarm_matched = make_and(self._has_flags(RAISE), negate(self._failed))
        must_wait = make_and(
            self._has_flags(WAIT), Compare(operand, Relation.GT, scope.get_register("sample"))
        )
        return [
            make_rung(
                is_alarm_matched,
                Compute(self._scratch, fault_mask, "AND", operand),
                comment="Raise an ALARM rule, unless one of its sensors is faulty",
            ),
            make_rung(
                make_and(is_alarm_matched, Compare(self._scratch, Relation.EQ, 0)),
                Compute(raised, raised, "OR", self._value),
            ),
            make_rung(
                self._has_flags(FINISH),
                Coil(scope.decided),
                Move(verdict, self._best[1]),
                comment="Give the verdict",
            ),
            make_rung(make_and(scope.decided, negate(self._matched)), Move(verdict, operand)),
            make_rung(
                negate(must_wait),
                Coil(scope.evaluating),
                make_increment(self._cursor, ROW_WORDS),
                comment="Advance to the next row, or wait for a sample",
            ),
            make_rung(make_or(negate(scope.evaluating), scope.decided), Break()),
        ]
