"""Polls a running PLC for snapshots, and finds the reasons for its verdict and its alarms."""

import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace

from patterncc.abi.register_map import BANK_HEADER_WORDS, STATUS_NAMES, Status, compute_recipe_id
from patterncc.backends.st.retention import MAX_SAVED_SAMPLES
from patterncc.ir.alarms import RULE_SLOT_COUNT, Alarm
from patterncc.ir.interpreter import evaluate_rules
from patterncc.ir.plant import NOT_JUDGED_CODE, Fault, Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.runtime.deployment.backups import PlcAddress
from patterncc.runtime.deployment.bank_decoding import resolve_slot_names
from patterncc.runtime.deployment.bank_transfer import (
    encode_for_plc,
    read_active_settings,
    read_bank_header,
)
from patterncc.runtime.deployment.history import BackupStore, resolve_history_directory
from patterncc.runtime.deployment.plc_history import PlcHistory
from patterncc.runtime.deployment.settings import SettingsBank, assign_alarm_slots, replace_rules
from patterncc.runtime.modbus.heartbeat import HeartbeatMonitor
from patterncc.runtime.modbus.plc_client import (
    FieldValues,
    PlcClient,
    connect_plc,
    decode_alarm_codes,
    decode_status,
)
from patterncc.runtime.modbus.ports import resolve_port
from patterncc.runtime.monitoring.cycle_reader import (
    decode_history_counts,
    get_verdict_name,
    read_completed_cycle,
    read_cycle_number,
    to_single_cycle,
)
from patterncc.runtime.monitoring.explanations import (
    describe_faulty_samples,
    explain_alarm,
    explain_verdict,
    format_reading,
)
from patterncc.runtime.monitoring.state import CandidateVerdict, LatchedAlarm, PlcSnapshot
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.files import PathLike
from patterncc.verify.testing.vectors import Counts

_CONTINUOUS_FIELDS = ("sample", "readings", "age")
_DISCRETE_FIELDS = (
    "verdict",
    "seen",
    "status",
    "cycles",
    "age_mark",
    "first_version",
    "first_sample",
    "steps",
    "latched",
    "acknowledged",
    "first",
    "counts",
)
_MAX_SNAPSHOT_READS = 6


def poll_snapshots(
    plant: Plant,
    port: str | None,
    *,
    rules: RuleSet | None,
    recipe: Recipe | None,
    candidate_rules: RuleSet | None,
    target_name: str | None,
    history_directory: PathLike | None,
    poll_interval: float,
) -> Generator[PlcSnapshot]:
    """Yield a snapshot every `poll_interval` seconds. Raise CheckError if the program stops."""
    with connect_plc(plant, port, target_name, rules) as plc_client:
        directory = resolve_history_directory(plant, history_directory)
        backup_store = BackupStore(directory, plc_client.register_map, plc_client.recipe_id)
        address = PlcAddress(str(resolve_port(port, plant)), plant.modbus.station)
        _check_sources(plc_client, rules, recipe)
        state_reader = _StateReader(plc_client, backup_store, address, rules, recipe)
        heartbeat = HeartbeatMonitor(plc_client)
        candidate_result = None
        while True:
            heartbeat.check_heartbeat()
            if candidate_rules:
                candidate_result = _evaluate_candidate(
                    plc_client, candidate_rules, candidate_result
                )
            yield replace(state_reader.read_snapshot(), candidate_result=candidate_result)
            time.sleep(poll_interval)


def _check_sources(plc_client: PlcClient, rules: RuleSet | None, recipe: Recipe | None) -> None:
    if rules and plc_client.register_map.compute_program_id(rules) != plc_client.program_id:
        raise InputError(
            "the PLC was compiled from other rules",
            "Give those rules, or none.",
            code=ErrorCode.PROGRAM_MISMATCH,
            parameter="rules",
        )
    if recipe and compute_recipe_id(recipe) != plc_client.recipe_id:
        raise InputError(
            "the PLC was compiled for another recipe",
            "Give that recipe, or none.",
            code=ErrorCode.PROGRAM_MISMATCH,
            parameter="recipe",
        )


def _evaluate_candidate(
    plc_client: PlcClient, rules: RuleSet, last_result: CandidateVerdict | None
) -> CandidateVerdict | None:
    """Evaluate `rules` on a new completed cycle, or return `last_result` if there is none."""
    register_map = plc_client.register_map
    cycle = read_completed_cycle(plc_client, last_result.cycle_number if last_result else None)
    if cycle is None:
        return last_result
    cycles = to_single_cycle(cycle.counts, register_map)
    evaluation = evaluate_rules(rules, cycles, register_map.plant)
    alarm_results = zip(rules.alarms, evaluation.raised[:, 0], strict=True)
    alarm_names = (str(rule.alarm) for rule, is_raised in alarm_results if is_raised)
    return CandidateVerdict(
        cycle_number=cycle.number,
        plc_verdict=get_verdict_name(cycle.verdict_code, register_map),
        candidate_verdict=evaluation.verdict_names[0],
        alarm_names=tuple(dict.fromkeys(alarm_names)),
    )


def _has_alarm_bit(words: list[int], alarm: Alarm) -> bool:
    return bool(words[alarm.word_index] & alarm.mask)


class _StateReader:
    """Reads the short fields for each snapshot, and the long ones only if they can have changed."""

    def __init__(
        self,
        plc_client: PlcClient,
        backup_store: BackupStore,
        address: PlcAddress,
        rules: RuleSet | None,
        recipe: Recipe | None,
    ) -> None:
        self.plc_client = plc_client
        self.register_map = plc_client.register_map
        self.backup_store = backup_store
        self.address = address
        self.source_rules = rules
        self.active_rules = None if self.register_map.table_mode else rules
        self.recipe = recipe
        self.active_settings: SettingsBank | None = None
        self._alarm_reasons: dict[int, tuple[str, ...]] = {}  # by code, while the alarm is latched
        self._verdict_reasons: tuple[str, ...] = ()
        self._verdict_key: tuple[int, int] | None = None  # their cycle number and verdict code
        self._discrete_values: FieldValues = {}

    def read_snapshot(self) -> PlcSnapshot:
        values = self._read_stable_values()
        status = decode_status(values)
        self._refresh_settings(status)
        alarms = self._get_named_alarms()
        verdict_code = values["verdict"][0]
        is_undecided = status & (Status.RUNNING | Status.EVALUATING) and not verdict_code
        readings = zip(self.register_map.plant.sensors, values["readings"], strict=True)
        shadow_names = (alarm.name for alarm in alarms if alarm.fault.is_shadow)
        return PlcSnapshot(
            status_flags=tuple(STATUS_NAMES[flag] for flag in status & ~Status.HEARTBEAT),
            is_healthy=Status.HEALTHY in status and not any(values["latched"]),
            settings_version=self.active_settings.version if self.active_settings else None,
            cycle_number=values["cycles"][0],
            sample_number=values["sample"][0],
            readings={sensor.name: format_reading(sensor, count) for sensor, count in readings},
            steps=dict(self._describe_steps(values["steps"])),
            crop_age=self.plc_client.decode_crop_age(values),
            verdict="running"
            if is_undecided
            else get_verdict_name(verdict_code, self.register_map),
            reason_lines=self._read_verdict_reasons(values),
            alarms=self._read_latched_alarms(alarms, values),
            shadow_counts=dict(zip(shadow_names, values["counts"], strict=False)),
        )

    def _read_stable_values(self) -> FieldValues:
        """Read until the discrete fields repeat, since one read may mix parts of two scans."""
        for _ in range(_MAX_SNAPSHOT_READS):
            values = self.plc_client.read_checked_values(*_DISCRETE_FIELDS, *_CONTINUOUS_FIELDS)
            previous_values = self._discrete_values
            self._discrete_values = {name: values[name] for name in _DISCRETE_FIELDS}
            self._discrete_values["status"] = [decode_status(values) & ~Status.HEARTBEAT]
            if self._discrete_values == previous_values:
                break
        return values

    def _refresh_settings(self, status: Status) -> None:
        """Read the active settings again, unless their header is unchanged."""
        register_map = self.register_map
        cached_header = None
        if self.active_settings:
            cached_header = encode_for_plc(self.plc_client, self.active_settings)[
                :BANK_HEADER_WORDS
            ]
        is_loaded = Status.LOADED in status
        if is_loaded and read_bank_header(self.plc_client, "live") == cached_header:
            return
        settings = read_active_settings(self.plc_client) if is_loaded else None
        settings = settings and self.backup_store.restore_names(settings)
        if settings and register_map.table_mode and self.source_rules and not settings.rules_text:
            encoded = replace_rules(settings, self.source_rules, register_map)
            named_settings = assign_alarm_slots(encoded, settings, lambda: 0, register_map)
            if named_settings.has_same_words(settings):
                settings = named_settings
        self.active_settings = settings
        if register_map.table_mode:
            self.active_rules = settings.to_rule_set(register_map) if settings else None
        if settings and not self.recipe:
            self.recipe = settings.parse_recipe_structure()

    def _get_named_alarms(self) -> list[Alarm]:
        """Return every alarm, with the names that the active settings give to the ALARM slots."""
        alarms = list(self.register_map.alarms)
        if self.register_map.table_mode and self.active_settings:
            names = resolve_slot_names(self.register_map, self.active_settings.slot_names)
            alarms[:RULE_SLOT_COUNT] = [
                replace(alarm, fault=replace(alarm.fault, name=name))
                for alarm, name in zip(alarms[:RULE_SLOT_COUNT], names, strict=True)
            ]
        return alarms

    def _describe_steps(self, step_numbers: list[int]) -> Iterator[tuple[str, str]]:
        """Yield each loop and its step: by name, or by number if the recipe is unknown."""
        if self.recipe is None:
            for loop_number, step_number in enumerate(step_numbers, 1):
                if step_number:
                    yield f"loop {loop_number}", f"step {step_number}"
            return
        for loop, step_number in zip(self.recipe.loops, step_numbers, strict=False):
            yield loop.name, loop.steps[step_number - 1].name if step_number else "resting"

    def _read_samples(self, field_name: str, values: FieldValues) -> Counts | None:
        """Return None if `field_name` has no address, or if a cycle has begun since `values`."""
        if field_name not in self.plc_client.field_addresses:
            return None
        words = self.plc_client.read_registers(field_name)
        if field_name == "history" and read_cycle_number(self.plc_client) != values["cycles"][0]:
            return None
        return decode_history_counts(words, self.register_map)

    def _read_verdict_reasons(self, values: FieldValues) -> tuple[str, ...]:
        verdict_code = values["verdict"][0]
        sample_count = values["sample"][0]
        key = (values["cycles"][0], verdict_code)
        if key == self._verdict_key:
            return self._verdict_reasons
        counts = self._read_samples("history", values) if verdict_code else None
        lines = []
        if counts is not None and verdict_code == NOT_JUDGED_CODE:
            lines = list(describe_faulty_samples(counts, sample_count, self.register_map.plant))
        elif counts is not None and self.active_rules:
            label = get_verdict_name(verdict_code, self.register_map)
            lines = explain_verdict(
                label, self.active_rules, counts, sample_count, self.register_map
            )
        self._verdict_key = key
        self._verdict_reasons = tuple(lines)
        return self._verdict_reasons

    def _read_latched_alarms(
        self, alarms: list[Alarm], values: FieldValues
    ) -> tuple[LatchedAlarm, ...]:
        alarms_by_code = {alarm.code: alarm for alarm in alarms}
        latched_alarms = []
        for code in decode_alarm_codes(values["latched"]):
            # Without its rule file, an inline program's ALARM names are unknown.
            alarm = alarms_by_code.get(code) or Alarm("rule", code, Fault(f"ALARM rule {code}"))
            reason_lines = self._alarm_reasons.get(code)
            if reason_lines is None:
                reason_lines = self._read_alarm_reasons(alarm, values)
            latched_alarms.append(
                LatchedAlarm(
                    code=code,
                    name=alarm.name,
                    priority=alarm.fault.priority,
                    description=alarm.fault.description,
                    is_acknowledged=_has_alarm_bit(values["acknowledged"], alarm),
                    is_first=_has_alarm_bit(values["first"], alarm),
                    reason_lines=reason_lines,
                )
            )
        self._alarm_reasons = {alarm.code: alarm.reason_lines for alarm in latched_alarms}
        return tuple(sorted(latched_alarms, key=lambda alarm: (alarm.priority, not alarm.is_first)))

    def _read_alarm_reasons(self, alarm: Alarm, values: FieldValues) -> tuple[str, ...]:
        """Explain `alarm` by the samples stored with the first alarm, or else by the last cycle."""
        if not self.register_map.plant.sensors:
            return ()
        is_bench_cycle = Status.BENCH_CYCLE in decode_status(values)
        if _has_alarm_bit(values["first"], alarm) and self._has_first_alarm_samples():
            rules = self._find_rules(values["first_version"][0])
            counts = self._read_samples("first_history", values)
            sample_count = values["first_sample"][0]
        elif _has_alarm_bit(values["seen"], alarm) and not is_bench_cycle:
            rules = self.active_rules
            counts = self._read_samples("history", values)
            sample_count = values["sample"][0]
        else:
            return ()
        if counts is None:
            return ()
        return tuple(explain_alarm(alarm, rules, counts, sample_count, self.register_map))

    def _has_first_alarm_samples(self) -> bool:
        """Return False if the samples are lost. Unless retained, a power cut sets them to zero."""
        if "first_history" not in self.plc_client.field_addresses:
            return False
        field = self.register_map.fields["first_history"]
        is_retained = field.area == "retained" and field.word_count <= MAX_SAVED_SAMPLES
        return is_retained or any(self.plc_client.read_registers("first_history"))

    def _find_rules(self, version: int) -> RuleSet | None:
        """Return the rules of this PLC's settings of `version`, or None if they are unknown."""
        is_active_version = self.active_settings and self.active_settings.version == version
        if not self.register_map.table_mode or is_active_version:
            return self.active_rules
        with suppress(InputError):
            plc_history = PlcHistory(self.backup_store, self.plc_client, self.address)
            return plc_history.find_settings(version).to_rule_set(self.register_map)
        return None
