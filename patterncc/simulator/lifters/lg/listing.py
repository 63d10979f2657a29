"""Lifts an LG/LS listing, and checks it against the PLC's limits and the plant's reservations."""

from collections.abc import Iterator, Sequence

from patterncc.ir.plant import Plant
from patterncc.simulator import machine_ir
from patterncc.simulator.lifters.lg.devices import DeviceMemory, DeviceReference
from patterncc.simulator.lifters.lg.dialects import K120S, ListingDialect
from patterncc.simulator.lifters.lg.instructions import ListingInstruction, read_instructions
from patterncc.simulator.lifters.lg.rungs import RungLifter
from patterncc.simulator.lifters.parsing import SourceFile
from patterncc.support.diagnostics import ErrorCode, InputError


def lift_listing(
    source: SourceFile, plant: Plant, dialect: ListingDialect = K120S
) -> machine_ir.MachineProgram:
    """Lift `source`. Raise CheckError if it is invalid, or exceeds what `plant` reserves."""
    devices = DeviceMemory(dialect)
    instructions = list(read_instructions(source, devices, plant.memory.first_step or 0))
    if not instructions:
        raise source.get_line(1).create_error("the listing has no instructions")
    _check_program_limits(instructions, plant, dialect)
    rung_lifter = RungLifter(devices)
    body = rung_lifter.lift_instructions(instructions)
    allocator = devices.allocator
    try:
        read_only_cells = _collect_read_only_cells(devices, plant)
        plant_retained_cells = _get_reserved_cells(devices, plant.memory.retained)
    except KeyError as error:
        raise InputError(
            f"{error.args[0]} is not an address of the {dialect.name}",
            "Use the plant file of this program.",
            plant.get_location(""),
            code=ErrorCode.PROGRAM_MISMATCH,
        ) from None
    for cell, line in machine_ir.iter_written_cells(body):
        if cell in read_only_cells:
            raise line.create_error("this writes memory that the plant does not reserve")
    return machine_ir.MachineProgram(
        body=body,
        variables=tuple(allocator.variables),
        initial_values=allocator.initial_values,
        retained_cells=frozenset(allocator.retained_cells.union(plant_retained_cells)),
        locate_cells=devices.get_address_cells,
        clock_periods=rung_lifter.system_devices.clock_periods,
        writable_cells=frozenset(range(allocator.cell_count)) - read_only_cells,
        step_count=sum(instruction.step_count for instruction in instructions),
        input_cells={
            cell: line for cell, line in machine_ir.iter_read_cells(body) if cell in read_only_cells
        },
    )


def _check_program_limits(
    instructions: Sequence[ListingInstruction], plant: Plant, dialect: ListingDialect
) -> None:
    """Check the position of END, the step count and the jump numbers."""
    memory = plant.memory
    last_instruction = instructions[-1]
    is_fragment = memory.first_step is not None
    if not is_fragment and last_instruction.operation != "end":
        raise last_instruction.line.create_error("the program does not finish with END")
    min_label, max_label = memory.labels or (0, dialect.label_count)
    for instruction in instructions:
        line = instruction.line
        if instruction.operation == "end":
            if is_fragment:
                raise line.create_error("a fragment has no END")
            if instruction is not last_instruction:
                raise line.create_error("END comes before the last line")
        end_step = instruction.step_number + instruction.step_count
        if end_step > dialect.step_capacity:
            raise line.create_error(f"the {dialect.name} holds only {dialect.step_capacity} steps")
        used_steps = end_step - instructions[0].step_number
        if memory.max_steps is not None and used_steps > memory.max_steps:
            raise line.create_error(f"the plant leaves only {memory.max_steps} steps free")
        if instruction.operand_kinds == "l" and not min_label <= instruction.constant <= max_label:
            raise line.create_error(
                f"the plant reserves only jump numbers {min_label} to {max_label}"
            )


def _get_reserved_cells(devices: DeviceMemory, address_range: tuple[str, str] | None) -> range:
    if address_range is None:
        return range(0)
    first_cells, last_cells = map(devices.get_address_cells, address_range)
    return range(first_cells.start, last_cells.stop)


def _get_word_cells(devices: DeviceMemory, letter: str, word_numbers: range) -> range:
    first_cells = devices.get_cells(DeviceReference(letter, word_numbers[0]))
    last_cells = devices.get_cells(DeviceReference(letter, word_numbers[-1]))
    return range(first_cells.start, last_cells.stop)


def _get_area_cells(devices: DeviceMemory, letter: str) -> range:
    return _get_word_cells(devices, letter, range(devices.dialect.areas[letter].word_count))


def _collect_read_only_cells(devices: DeviceMemory, plant: Plant) -> set[int]:
    """Return the cells that the program must not write.

    If `plant` reserves no device of some kind, all of that kind are writable, except the system's.
    """
    memory = plant.memory
    restricted_areas = ["P"]
    if memory.bits:
        restricted_areas += ["M", "K", "L"]
    if memory.timers:
        restricted_areas.append("T")
    read_only_cells: set[int] = set()
    for letter in restricted_areas:
        read_only_cells.update(_get_area_cells(devices, letter))
    for letter, area in devices.dialect.areas.items():
        for word_numbers in area.system_ranges:
            read_only_cells.update(_get_word_cells(devices, letter, word_numbers))
    latched_cells = devices.allocator.retained_cells
    for cell in _get_area_cells(devices, "D"):
        reservation = memory.retained if cell in latched_cells else memory.words
        if reservation:
            read_only_cells.add(cell)

    for address_range in (memory.words, memory.retained, memory.bits, memory.timers):
        read_only_cells.difference_update(_get_reserved_cells(devices, address_range))
    for address in _iter_output_addresses(plant):
        read_only_cells.difference_update(devices.get_address_cells(address))
    return read_only_cells


def _iter_output_addresses(plant: Plant) -> Iterator[str]:
    alarms = plant.alarms
    yield from filter(None, (plant.verdict, alarms.horn, alarms.healthy, *alarms.lamps))
    yield from (output.address for output in plant.outputs)
