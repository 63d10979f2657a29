"""Parses a plant file, and checks that its tables are consistent with one another."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from patterncc.frontend.config.plant_channels import (
    build_outputs,
    build_sensor,
    check_valid_limits,
    get_output_by_name,
)
from patterncc.frontend.config.plant_schema import (
    MAX_CYCLE_SECONDS,
    AlarmSchema,
    FaultSchema,
    LogSchema,
    MemorySchema,
    ModbusSchema,
    PlantSchema,
)
from patterncc.frontend.config.toml_file import SourceMap, parse_toml
from patterncc.ir.formatting import format_number
from patterncc.ir.plant import (
    AlarmConfig,
    Boost,
    Fault,
    LogConfig,
    MemoryConfig,
    ModbusConfig,
    Plant,
)
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation, suggest_name
from patterncc.support.files import PathLike, read_text


def read_plant(path: PathLike, *, is_stored: bool = False) -> Plant:
    if not Path(path).exists():
        hint = "Check its name and directory, or draft one with `patterncc init --from DATA`."
        raise InputError(
            "there is no such plant file",
            hint,
            SourceLocation(str(path)),
            code=ErrorCode.FILE_ACCESS,
        )
    return parse_plant(read_text(path), str(path), is_stored=is_stored)


def parse_plant(text: str, name: str = "plant.toml", *, is_stored: bool = False) -> Plant:
    """Parse and validate the `text` of the plant file `name`.

    `is_stored` means that the plant describes an existing program or campaign. Implausible `valid`
    limits are then accepted: a correction would change the fingerprint, and the program in the PLC
    could not be operated.
    """
    schema, source_map = parse_toml(text, name, PlantSchema)
    _check_required_keys(schema, source_map)
    _check_unique_names(schema, source_map)
    sensors = tuple(
        build_sensor(sensor, f"sensor.{index}", source_map)
        for index, sensor in enumerate(schema.sensor)
    )
    plant = Plant(
        sample_count=schema.cycle.samples or 1,
        period=schema.cycle.period,
        sensors=sensors,
        start=schema.plc.start,
        verdict=schema.plc.verdict,
        classes=(*schema.plc.classes, *schema.plc.spare_classes),
        spare_class_count=len(schema.plc.spare_classes),
        target=schema.plc.target,
        cpu=schema.plc.cpu,
        watchdog_ms=schema.plc.watchdog,
        table_mode=schema.plc.table,
        start_steps=tuple(schema.plc.start_steps),
        begin=schema.plc.begin,
        outputs=build_outputs(schema.output, source_map),
        limits=schema.limits,
        alarms=_build_alarms(schema.alarms),
        faults=tuple(map(_build_fault, schema.fault)),
        memory=_build_memory(schema.memory),
        modbus=_build_modbus_config(schema.modbus),
        log=_build_log_config(schema.log),
        is_draft=schema.guessed,
        source_text=text,
        locations=source_map.locations,
    )
    if not is_stored:
        for index, sensor in enumerate(plant.sensors):
            check_valid_limits(
                schema.sensor[index], sensor.scale, f"sensor.{index}.valid", source_map
            )
    _check_times(plant, source_map)
    _check_class_names(plant, source_map)
    for index, fault in enumerate(plant.faults):
        _check_fault(fault, plant, f"fault.{index}", source_map)
    return plant


def _build_alarms(schema: AlarmSchema) -> AlarmConfig:
    return AlarmConfig(
        normal_classes=None if schema.normal is None else tuple(schema.normal),
        rule_names=tuple(schema.rules),
        is_shadow=schema.shadow,
        not_judged_limit=schema.not_judged,
        overdue_timeout=schema.overdue,
        acknowledge=schema.acknowledge,
        reset=schema.reset,
        horn=schema.horn,
        healthy=schema.healthy,
        lamps=tuple(schema.lamps),
    )


def _build_fault(schema: FaultSchema) -> Fault:
    boost = None
    if schema.boost:
        boost = Boost(schema.boost.output, schema.boost.time, schema.boost.retries)
    return Fault(
        name=schema.name,
        description=schema.description,
        priority=schema.priority,
        confirm=schema.confirm,
        is_shadow=schema.shadow,
        stops_recipe=schema.stop,
        boost=boost,
    )


def _build_memory(schema: MemorySchema) -> MemoryConfig:
    return MemoryConfig(
        words=schema.words,
        retained=schema.retained,
        bits=schema.bits,
        timers=schema.timers,
        labels=schema.labels,
        max_steps=schema.steps,
        first_step=schema.first_step,
        bank_words=schema.bank,
    )


def _build_modbus_config(schema: ModbusSchema) -> ModbusConfig:
    return ModbusConfig(
        port=schema.port,
        station=schema.station,
        framing=schema.framing,
        baud=schema.baud,
        parity=schema.parity,
        stop_bits=schema.stop_bits,
        base=schema.base,
        max_words=schema.max_words,
        is_shared=schema.shared,
    )


def _build_log_config(schema: LogSchema) -> LogConfig:
    return LogConfig(
        start_tag=schema.start,
        threshold=schema.threshold,
        date_order=schema.date_order,
        time_zone=schema.time_zone,
        batch_tag=schema.batch,
        max_hold_seconds=schema.hold,
        machine=schema.machine,
        default_label=schema.otherwise,
    )


def _check_required_keys(schema: PlantSchema, source_map: SourceMap) -> None:
    if not schema.sensor and not schema.output:
        raise source_map.create_error(
            "",
            "the plant has no sensors and no outputs",
            "Add a [[sensor]] or an [[output]] table. `patterncc init` writes a first file.",
            code=ErrorCode.MISSING_VALUE,
        )
    if schema.cycle.samples is None and not all(sensor.once for sensor in schema.sensor):
        raise source_map.create_error(
            "cycle",
            "cycle.samples is missing",
            "Under [cycle], give the number of samples in a cycle, as in samples = 70.",
            code=ErrorCode.MISSING_VALUE,
        )


def _enumerate_paths(path_format: str, values: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Pair each of `values` with its key path, which is `path_format` with the value's index."""
    return ((path_format.format(index), value) for index, value in enumerate(values))


def _check_unique_names(schema: PlantSchema, source_map: SourceMap) -> None:
    for kind, channels in (("sensor", schema.sensor), ("output", schema.output)):
        names = (channel.name.casefold() for channel in channels)
        source_map.require_unique_names(
            f"the {kind}",
            _enumerate_paths(kind + ".{}.name", names),
            "Rename one of them. Letter case does not tell them apart.",
        )
    hint = "Keep one of them."
    classes = [
        *_enumerate_paths("plc.classes.{}", schema.plc.classes),
        *_enumerate_paths("plc.spare_classes.{}", schema.plc.spare_classes),
    ]
    source_map.require_unique_names("the class", classes, hint)
    alarm_names = _enumerate_paths("alarms.rules.{}", schema.alarms.rules)
    source_map.require_unique_names("the ALARM rule name", alarm_names, hint)
    fault_names = _enumerate_paths("fault.{}.name", (fault.name for fault in schema.fault))
    source_map.require_unique_names("the fault", fault_names, hint)
    addresses = sorted(
        _iter_addresses(schema), key=lambda entry: source_map.get_location(entry[0]).line
    )
    source_map.require_unique_names(
        "the address", addresses, "Give each signal an address of its own."
    )


def _iter_addresses(schema: PlantSchema) -> Iterator[tuple[str, str]]:
    """Yield the key path and the address of each signal."""
    yield from _enumerate_paths("sensor.{}.address", (sensor.address for sensor in schema.sensor))
    yield from _enumerate_paths("output.{}.address", (output.address for output in schema.output))
    yield from _enumerate_paths("alarms.lamps.{}", schema.alarms.lamps)
    optional_addresses = {
        "plc.start": schema.plc.start,
        "plc.verdict": schema.plc.verdict,
        "plc.begin": schema.plc.begin,
        "alarms.acknowledge": schema.alarms.acknowledge,
        "alarms.reset": schema.alarms.reset,
        "alarms.horn": schema.alarms.horn,
        "alarms.healthy": schema.alarms.healthy,
    }
    yield from ((path, address) for path, address in optional_addresses.items() if address)


def _check_times(plant: Plant, source_map: SourceMap) -> None:
    cycle_seconds = plant.sample_count * plant.period
    cycle_text = f"{format_number(cycle_seconds)} s"
    if cycle_seconds > MAX_CYCLE_SECONDS:
        raise source_map.create_error(
            "cycle.period",
            f"the cycle lasts {cycle_text}",
            f"Keep samples x period at or below {MAX_CYCLE_SECONDS:,} s.",
            code=ErrorCode.LIMIT_EXCEEDED,
        )
    if plant.alarms.overdue_timeout and plant.alarms.overdue_timeout <= cycle_seconds:
        raise source_map.create_error(
            "alarms.overdue",
            "every cycle would be overdue",
            f"Use more than the usual gap between cycles; one lasts {cycle_text}.",
            code=ErrorCode.CONFLICT,
        )
    for name, (min_seconds, max_seconds) in plant.limits.items():
        if min_seconds > max_seconds:
            raise source_map.create_error(
                f"limits.{name}",
                f'no time lies within the limits of "{name}"',
                "Write the shorter time first.",
                code=ErrorCode.INVALID_VALUE,
            )


def _check_class_names(plant: Plant, source_map: SourceMap) -> None:
    """Refuse a misspelt name, which would make a normal class alarm, or disable an action."""
    if not plant.classes:
        return
    for path, name in _enumerate_paths("alarms.normal.{}", plant.alarms.normal_classes or ()):
        if name not in plant.classes:
            raise source_map.create_error(
                path,
                f'unknown class "{name}"',
                suggest_name(name, plant.classes),
                code=ErrorCode.UNKNOWN_NAME,
            )
    valid_names = (*plant.classes, *plant.alarms.rule_names)
    for path, name in _enumerate_paths("fault.{}.name", (fault.name for fault in plant.faults)):
        if name not in valid_names:
            raise source_map.create_error(
                path,
                f'unknown fault "{name}"',
                f"{suggest_name(name, valid_names)} "
                "A fault is one of plc.classes, or an ALARM rule listed in alarms.rules.",
                code=ErrorCode.UNKNOWN_NAME,
            )


def _check_fault(fault: Fault, plant: Plant, path: str, source_map: SourceMap) -> None:
    required_count, cycle_count = fault.confirm
    if required_count > cycle_count:
        raise source_map.create_error(
            f"{path}.confirm",
            f"a fault cannot be found in {required_count} of the last {cycle_count} cycles",
            "Write the smaller number first.",
            code=ErrorCode.INVALID_VALUE,
        )
    if fault.stops_recipe or fault.boost:
        action_path = f"{path}.stop" if fault.stops_recipe else f"{path}.boost"
        if not plant.classes:
            raise source_map.create_error(
                action_path,
                "an action needs plc.classes",
                "List the classes under [plc], so that new rules never renumber a fault.",
                code=ErrorCode.MISSING_VALUE,
            )
        if fault.name not in plant.alarms.rule_names and not plant.is_fault(fault.name):
            raise source_map.create_error(
                action_path,
                f'"{fault.name}" is a normal class, not a fault',
                "Delete the action, or list the normal classes in alarms.normal.",
                code=ErrorCode.CONFLICT,
            )
    if fault.boost:
        _check_boost(fault.boost, plant, f"{path}.boost", source_map)


def _check_boost(boost: Boost, plant: Plant, path: str, source_map: SourceMap) -> None:
    outputs_by_name = {output.name: output for output in plant.outputs}
    if get_output_by_name(boost.output, outputs_by_name, f"{path}.output", source_map).scale:
        raise source_map.create_error(
            f"{path}.output",
            f'"{boost.output}" is analog, so a boost cannot turn it on',
            "Name an on/off output.",
            code=ErrorCode.INVALID_VALUE,
        )
    if not boost.seconds:
        raise source_map.create_error(
            f"{path}.time", "the boost lasts 0 s", "Use at least 1 s.", code=ErrorCode.INVALID_VALUE
        )
