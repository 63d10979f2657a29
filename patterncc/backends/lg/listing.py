"""The LG/LS back end, which emits an instruction listing, its ladder and its memory map."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from patterncc.abi.register_map import RegisterMap
from patterncc.backends.ladder.drawing import draw_networks, render_ladder_svg, render_ladder_text
from patterncc.backends.lg import devices
from patterncc.backends.lg.allocation import (
    POOL_TITLES,
    AddressAllocator,
    check_labels,
    find_free_addresses,
)
from patterncc.backends.lg.costs import LgCostModel
from patterncc.backends.lg.devices import BITS_PER_WORD, PlcModel
from patterncc.backends.lg.memory_map import format_address_ranges, render_memory_map
from patterncc.backends.lg.networks import LgListing
from patterncc.backends.lg.rungs import LgNetwork
from patterncc.backends.link_limits import LinkLimits
from patterncc.backends.scan_budget import describe_longest_scan
from patterncc.backends.target import StepModel, Target, TargetCode
from patterncc.backends.text_layout import get_header_warnings, wrap_comment
from patterncc.ir.cpus import get_xgb_cpu
from patterncc.ir.plant import Plant
from patterncc.ir.scan_program import Variable
from patterncc.lowering.costs import CostModel
from patterncc.lowering.lowered_program import LoweredProgram
from patterncc.lowering.scan_timing import bound_scans
from patterncc.lowering.scope import Scope
from patterncc.support.diagnostics import ErrorCode, InputError
from patterncc.support.templates import render_template

_MODBUS_REGISTER_COUNT = 2**16
_K120S_LINK_LIMITS = LinkLimits(
    "the MASTER-K120S",
    max_station=31,
    is_serial_only=True,
    baud_rates=(1200, 2400, 4800, 9600, 19_200, 38_400, 57_600),
    max_words_by_framing=frozendict(rtu=123, ascii=27),  # frames of 256 bytes and 128 characters
)
_XGB_LINK_LIMITS = LinkLimits(
    "the XGB",
    baud_rates=(*_K120S_LINK_LIMITS.baud_rates, 76_800, 115_200),
    max_words_by_framing=frozendict(rtu=120, ascii=120),
)


def _create_target(
    models: Mapping[str, PlcModel], get_cpu: Callable[[Plant], str], link_limits: LinkLimits
) -> Target:
    """Return the target for `models`, which differ only in their device maps.

    `get_cpu` returns a plant's key in `models`.
    """
    first_model = next(iter(models.values()))
    cost_model = LgCostModel(model=first_model, watchdog_ms=first_model.watchdog_ms)

    def count_retained_words(plant: Plant) -> int:
        return len(find_free_addresses(plant, models[get_cpu(plant)])["retained"])

    def emit_program(program: LoweredProgram) -> TargetCode:
        return _emit_program(program, models[get_cpu(program.register_map.plant)], cost_model)

    def get_register_addresses(register_map: RegisterMap) -> dict[str, int]:
        return _get_register_addresses(register_map, models[get_cpu(register_map.plant)])

    def count_steps(program: LoweredProgram) -> int:
        return LgListing(program, models[get_cpu(program.register_map.plant)]).step_count

    return Target(
        spec=first_model.spec,
        count_retained_words=count_retained_words,
        emit_program=emit_program,
        get_register_addresses=get_register_addresses,
        cost_model=cost_model,
        link_limits=link_limits,
        step_model=StepModel(
            get_max_steps=lambda plant: models[get_cpu(plant)].max_steps, count_steps=count_steps
        ),
    )


def _get_register_addresses(register_map: RegisterMap, model: PlcModel) -> dict[str, int]:
    plant = register_map.plant
    allocator = AddressAllocator(Scope(register_map), model)
    allocator.check_capacity()
    base_register = 0 if model.has_fixed_modbus_map else plant.modbus.base or 0
    registers = {}
    for name, (device, number) in allocator.field_addresses.items():
        word_number = number // BITS_PER_WORD if device == "M" else number
        registers[name] = base_register + model.modbus_base_registers[device] + word_number
        if registers[name] + register_map.fields[name].word_count > _MODBUS_REGISTER_COUNT:
            raise InputError(
                "with this base, the program's registers would pass 65,535",
                "Give the register of D0.",
                plant.get_location("modbus.base"),
                code=ErrorCode.LIMIT_EXCEEDED,
            )
    return registers


def _emit_program(program: LoweredProgram, model: PlcModel, cost_model: CostModel) -> TargetCode:
    plant = program.register_map.plant
    listing = LgListing(program, model)
    allocator = listing.allocator
    check_labels(plant, model)
    _check_step_count(listing)
    allocator.check_capacity()

    header_lines = list(_format_header_lines(plant, model))
    budget_lines = _describe_budget(listing)
    scan_line = describe_longest_scan(bound_scans(program, cost_model).longest, plant, cost_model)
    drawings = draw_networks([network.to_ladder() for network in listing.networks])
    files = {
        "program.lst": _render_listing(listing.networks, header_lines),
        "ladder.txt": render_ladder_text(drawings, header_lines),
        "ladder.svg": render_ladder_svg(drawings, header_lines),
        "memory.txt": render_memory_map(
            program.register_map, allocator, header_lines, (*budget_lines, scan_line)
        ),
    }
    symbols = _list_symbols(allocator)
    return TargetCode(
        files={model.file_prefix + name: text for name, text in files.items()},
        program_file_names=(f"{model.file_prefix}program.lst",),
        field_addresses={
            name: model.format_word_address(address)
            for name, address in allocator.field_addresses.items()
        },
        port_addresses={
            key: model.format_address(address)
            for key, address in allocator.port_addresses.items()
            if key in symbols
        },
        rule_locations=_find_rule_locations(listing),
        symbols=symbols,
        step_count=listing.step_count,
        budget_lines=budget_lines,
        notes=(
            *_describe_default_ranges(allocator),
            *_describe_latch_range(allocator),
            *model.notes,
        ),
    )


def _get_step_limit(plant: Plant, model: PlcModel) -> tuple[int, str]:
    """Return the number of free steps, and the key of `plant` that limits it, or "" if none."""
    first_step = plant.memory.first_step
    # A fragment leaves one step for the END of the program that it is inserted into.
    free_steps = model.max_steps if first_step is None else max(0, model.max_steps - first_step - 1)
    if plant.memory.max_steps is not None and plant.memory.max_steps <= free_steps:
        return plant.memory.max_steps, "memory.steps"
    return free_steps, "" if first_step is None else "memory.first_step"


def _check_step_count(listing: LgListing) -> None:
    plant, model = listing.allocator.plant, listing.allocator.model
    free_steps, plant_key = _get_step_limit(plant, model)
    if listing.step_count <= free_steps:
        return
    if any(network.rule_numbers for network in listing.networks):
        hint = "Reduce the rules with `patterncc shrink RULES DATA --budget N`"
    else:
        hint = "Fewer rules will not help: use fewer sensors, alarms, loops or stages"
    raise InputError(
        f"the program needs {listing.step_count:,} steps, {listing.step_count - free_steps:,} "
        f"more than the {free_steps:,} that are free on the {model.title}",
        f"{hint}, or free more steps.",
        plant.get_location(plant_key),
        code=ErrorCode.LIMIT_EXCEEDED,
    )


def _format_header_lines(plant: Plant, model: PlcModel) -> Iterator[str]:
    yield f"{model.title} program, generated by patterncc. Do not edit."
    yield from get_header_warnings(plant)
    if plant.memory.first_step is not None:
        yield f"This is a fragment: insert it at step {plant.memory.first_step}, before END."
    if not model.has_exact_step_counts:
        yield "Step numbers are estimates: the editor will show different numbers."


def _render_listing(networks: Sequence[LgNetwork], header_lines: Sequence[str]) -> str:
    entries = [
        (network, wrap_comment(network.comment), list(_list_numbered_instructions(network)))
        for network in networks
    ]
    return render_template("lg/program.lst.j2", {"header_lines": header_lines, "networks": entries})


def _list_numbered_instructions(network: LgNetwork) -> Iterator[tuple[int, str, str]]:
    """Yield the step number, the mnemonic and the operands of each instruction of `network`."""
    step_number = network.step_number
    for mnemonic, operands, step_count in network.iterate_instructions():
        yield step_number, mnemonic, " ".join(operands)
        step_number += step_count


def _list_symbols(allocator: AddressAllocator) -> dict[str, str]:
    symbols = {}
    for variable, address in allocator.addresses.items():
        if not isinstance(variable, Variable):
            continue
        if variable.area == "flags":
            symbols[variable.name] = allocator.model.format_word_address(address)
        else:
            symbols[variable.name] = allocator.model.format_address(address)
    return symbols


def _find_rule_locations(listing: LgListing) -> dict[int, list[str]]:
    locations = defaultdict(list)
    for network in listing.networks:
        for rule_number in network.rule_numbers:
            locations[rule_number].append(f"step {network.step_number}")
    return locations


def _describe_budget(listing: LgListing) -> tuple[str, ...]:
    allocator = listing.allocator
    free_steps, _ = _get_step_limit(allocator.plant, allocator.model)
    qualifier = "" if allocator.model.has_exact_step_counts else " (an estimate)"
    pool_lines = (
        f"{POOL_TITLES[pool]}: {len(numbers):,} of {allocator.pool_capacities[pool]:,}"
        for pool, numbers in allocator.used_numbers.items()
    )
    return (f"steps: {listing.step_count:,} of {free_steps:,}{qualifier}", *pool_lines)


def _describe_default_ranges(allocator: AddressAllocator) -> Iterator[str]:
    """Yield a note that lists the addresses used from pools that the plant does not reserve."""
    memory = allocator.plant.memory
    reserved_ranges = {**memory.address_ranges, "labels": memory.labels}
    ranges = [
        f"{POOL_TITLES[pool]} {format_address_ranges(allocator.model, pool, numbers)}"
        for pool, numbers in allocator.used_numbers.items()
        if numbers and reserved_ranges[pool] is None
    ]
    if ranges:
        yield (
            f"the program takes this memory by default: {'; '.join(ranges)}. "
            "If your own program uses any of it, reserve other ranges under [memory]."
        )


def _describe_latch_range(allocator: AddressAllocator) -> Iterator[str]:
    """Yield a note if the PLC's default parameters do not latch all the retained words."""
    model = allocator.model
    numbers = allocator.used_numbers["retained"]
    if model.is_latched_by_default and all(number in model.latched_words for number in numbers):
        return
    ranges = format_address_ranges(model, "retained", numbers)
    yield (
        f"in the project's parameters, latch {ranges}. "
        "If not, a power cut loses alarms, settings and the crop's age."
    )


K120S_TARGET = _create_target({"": devices.K120S_MODEL}, lambda plant: "", _K120S_LINK_LIMITS)
K120S_ECONOMY_TARGET = _create_target(
    {"": devices.K120S_ECONOMY_MODEL}, lambda plant: "", _K120S_LINK_LIMITS
)
XGB_TARGET = _create_target(devices.XGB_MODELS, get_xgb_cpu, _XGB_LINK_LIMITS)
