"""Allocates an LG/LS address to every variable, by first fit in the memory that is reserved."""

from dataclasses import replace

from patterncc.backends.lg.devices import BITS_PER_WORD, LgAddress, PlcModel
from patterncc.backends.ports import list_signals
from patterncc.ir.plant import INT_MAX, Plant
from patterncc.ir.scan_program import Timer, Variable
from patterncc.lowering.scope import Scope
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation

MAX_LABEL = 127
# The pools are named after their keys under [memory] in the plant file.
POOL_DEVICES = frozendict(words="D", retained="D", bits="M", timers="T")
# Stored memory maps hold these titles, and `verify` reads them back.
POOL_TITLES = frozendict(
    words="work words",
    retained="retained words",
    bits="work bits",
    timers="timers",
    labels="labels",
)
# A timer can expire one tick early, so an interval must be several ticks long.
_MIN_TICKS_PER_INTERVAL = 4


def parse_port_addresses(plant: Plant, model: PlcModel) -> dict[str, LgAddress]:
    """Return the address of each signal by its key. Raise InputError if `model` cannot use one."""
    addresses: dict[str, LgAddress] = {}
    keys_by_address: dict[LgAddress, str] = {}
    for key, text, is_word, is_output in list_signals(plant):
        location = plant.get_location(f"{key}.address")
        address = addresses[key] = model.parse_address(text, "D" if is_word else "PMKL", location)
        if (other_key := keys_by_address.setdefault(address, key)) != key:
            raise InputError(
                f"{text} overlaps the address at {plant.get_location(f'{other_key}.address')}",
                "Give each signal an address of its own.",
                location,
                code=ErrorCode.CONFLICT,
            )
        if is_output and address.device == "P" and address.number < model.first_output_bit:
            first_output = model.format_address(LgAddress("P", model.first_output_bit))
            raise InputError(
                f"{text} is an input",
                f"Outputs begin at {first_output}.",
                location,
                code=ErrorCode.INVALID_VALUE,
            )
        if key == "plc.verdict" and address.number in model.system_words:
            raise InputError(
                f"{text} belongs to the system",
                f"Use a word below {_format_first_word(model, model.system_words)}.",
                location,
                code=ErrorCode.CONFLICT,
            )
    return addresses


def find_free_addresses(plant: Plant, model: PlcModel) -> dict[str, list[int]]:
    """Return the device numbers in each pool that the program may use, in order of preference."""
    port_addresses = parse_port_addresses(plant, model)
    retained_range = _parse_reserved_range(plant, model, "retained", port_addresses)
    retained_range = retained_range or model.latched_words
    default_ranges = {
        "words": model.default_word_ranges,
        "retained": (retained_range,),
        "bits": model.default_bit_ranges,
        "timers": model.default_timer_ranges,
    }
    free_numbers = {}
    for pool, device in POOL_DEVICES.items():
        excluded = {port.number for port in port_addresses.values() if port.device == device}
        reserved_range = _parse_reserved_range(plant, model, pool, port_addresses)
        if pool == "words":
            retained_words = {*retained_range, *model.latched_words}
            if reserved_range and not retained_words.isdisjoint(reserved_range):
                raise InputError(
                    "the work words overlap words that are retained through a power cut",
                    "They must be cleared at power-up. Keep them out of `retained`, and below "
                    f"{_format_first_word(model, model.latched_words)}.",
                    plant.get_location("memory.words"),
                    code=ErrorCode.CONFLICT,
                )
            excluded |= retained_words
        ranges = (reserved_range,) if reserved_range else default_ranges[pool]
        free_numbers[pool] = [
            number for numbers in ranges for number in numbers if number not in excluded
        ]
    return free_numbers


def _parse_reserved_range(
    plant: Plant, model: PlcModel, pool: str, port_addresses: dict[str, LgAddress]
) -> range | None:
    """Return the device numbers that `[memory]` reserves for `pool`, which are never empty."""
    bounds = plant.memory.address_ranges[pool]
    if bounds is None:
        return None
    location = plant.get_location(f"memory.{pool}")
    device = POOL_DEVICES[pool]
    first, last = (model.parse_address(bound, device, location).number for bound in bounds)
    if device == "M":
        _check_bit_range_is_unambiguous(model, bounds, (first, last), location)
    if first > last:
        raise InputError(
            "this range runs backwards",
            "Put the lower address first.",
            location,
            code=ErrorCode.INVALID_VALUE,
        )
    for key, address in port_addresses.items():
        if address.device == device and first <= address.number <= last and key != "plc.verdict":
            port_location = plant.get_location(f"{key}.address")
            raise InputError(
                f"this range overlaps {model.format_address(address)}, at {port_location}",
                "Reserve only memory that nothing else uses.",
                location,
                code=ErrorCode.CONFLICT,
            )
    if device == "D" and last in model.system_words:
        raise InputError(
            "this range overlaps the system's words",
            f"End it below {_format_first_word(model, model.system_words)}.",
            location,
            code=ErrorCode.CONFLICT,
        )
    return range(first, last + 1)


def _check_bit_range_is_unambiguous(
    model: PlcModel,
    bounds: tuple[str, str],
    bit_numbers: tuple[int, int],
    location: SourceLocation | None,
) -> None:
    """Raise InputError if `bounds`, which were parsed as `bit_numbers`, could also be M words."""
    if not all(bound[1:].isdigit() and len(bound) <= 1 + model.digit_count for bound in bounds):
        return

    def format_range(*numbers: int) -> str:
        return "..".join(model.format_address(LgAddress("M", number)) for number in numbers)

    first_word, last_word = (int(bound[1:]) for bound in bounds)
    word_range = format_range(BITS_PER_WORD * first_word, BITS_PER_WORD * (last_word + 1) - 1)
    raise InputError(
        "these addresses could be words or bits",
        f'For those words write "{word_range}", and for those bits "{format_range(*bit_numbers)}".',
        location,
        code=ErrorCode.AMBIGUOUS_INPUT,
    )


def _format_first_word(model: PlcModel, words: range) -> str:
    return model.format_address(LgAddress("D", words.start))


def check_labels(plant: Plant, model: PlcModel) -> None:
    """Raise InputError if `[memory]` reserves labels that `model` does not have."""
    labels = plant.memory.labels
    if labels and labels[1] > MAX_LABEL:
        raise InputError(
            f"the {model.title} has no label {labels[1]}",
            f'Reserve labels within "0..{MAX_LABEL}".',
            plant.get_location("memory.labels"),
            code=ErrorCode.LIMIT_EXCEEDED,
        )


def get_word_count(variable: Variable) -> int:
    return (variable.length or 1) * (2 if variable.kind == "long" else 1)


class AddressAllocator:
    """The addresses of one program.

    The fields of the register map are allocated first, so the rules never change their addresses.
    """

    def __init__(self, scope: Scope, model: PlcModel) -> None:
        self.plant = scope.plant
        self.model = model
        self.port_addresses = parse_port_addresses(self.plant, model)
        self.free_numbers = find_free_addresses(self.plant, model)
        labels = self.plant.memory.labels
        self.free_numbers["labels"] = list(
            range(labels[0], min(labels[1], MAX_LABEL) + 1) if labels else model.default_label_range
        )
        self.pool_capacities = {pool: len(free) for pool, free in self.free_numbers.items()}
        self.used_numbers: dict[str, list[int]] = {pool: [] for pool in self.free_numbers}
        self.shortage_counts = dict.fromkeys(self.free_numbers, 0)
        self.addresses: dict[Variable | Timer, LgAddress] = {}
        self.timer_tick_ms: dict[Timer, int] = {}

        fields = list(map(scope.get_register, scope.register_map.fields))
        # If Modbus serves only D words, each field that is made of M bits has a copy in D.
        self.modbus_copies = {
            field: replace(field, name=f"{field.name} register", area="words")
            for field in fields
            if field.area == "flags" and "M" not in model.modbus_base_registers
        }
        self.field_addresses = {
            field.name: self.get_address(self.modbus_copies.get(field, field)) for field in fields
        }

    def get_address(self, variable: Variable) -> LgAddress:
        """Return the address of `variable`, which is allocated on first use.

        The address of a flag word is that of its first bit.
        """
        if variable not in self.addresses:
            self.addresses[variable] = self._allocate_variable(variable)
        return self.addresses[variable]

    def _allocate_variable(self, variable: Variable) -> LgAddress:
        if variable.area == "port":
            return self.port_addresses[variable.name]
        if variable.area == "flags":
            bit_count = BITS_PER_WORD * get_word_count(variable)
            return LgAddress("M", self.allocate_range("bits", bit_count, alignment=BITS_PER_WORD))
        if variable.kind == "bit":
            return LgAddress("M", self.allocate_range("bits", 1))
        return LgAddress("D", self.allocate_range(variable.area, get_word_count(variable)))

    def allocate_range(self, pool: str, count: int, alignment: int = 1) -> int:
        """Allocate `count` consecutive numbers from `pool`, and return the first.

        If they do not fit, record the shortage for `check_capacity` and return 0.
        """
        free = self.free_numbers[pool]
        for index in range(len(free) - count + 1):
            first = free[index]
            if first % alignment == 0 and free[index + count - 1] == first + count - 1:
                self.used_numbers[pool] += free[index : index + count]
                del free[index : index + count]
                return first
        self.shortage_counts[pool] += count
        return 0

    def allocate_timer(self, timer: Timer, interval_ms: int, prefer_shortest_tick: bool) -> None:
        """Allocate a timer that can count the whole time of `timer` and resolve `interval_ms`."""
        candidates = [
            (tick_ms, number)
            for numbers, tick_ms in self.model.timer_ticks
            if _MIN_TICKS_PER_INTERVAL * tick_ms <= interval_ms
            and timer.milliseconds // tick_ms <= INT_MAX
            for number in self.free_numbers["timers"]
            if number in numbers
        ]
        if not candidates:
            raise InputError(
                f"no reserved timer is left that can count the {timer.milliseconds / 1000:g} s "
                f"of the {timer.name}",
                "Reserve more timers. One with 100 ms ticks counts up to 3,276 s, but a period "
                "under 0.4 s needs one with 10 ms ticks.",
                self.plant.get_location("memory.timers"),
                code=ErrorCode.LIMIT_EXCEEDED,
            )
        select = min if prefer_shortest_tick else max
        tick_ms, number = select(candidates, key=lambda candidate: candidate[0])
        self.free_numbers["timers"].remove(number)
        self.used_numbers["timers"].append(number)
        self.addresses[timer] = LgAddress("T", number)
        self.timer_tick_ms[timer] = tick_ms

    def check_capacity(self) -> None:
        """Raise InputError if any allocation did not fit in its pool."""
        for pool, shortage_count in self.shortage_counts.items():
            if not shortage_count:
                continue
            required_count = len(self.used_numbers[pool]) + shortage_count
            capacity = self.pool_capacities[pool]
            if required_count > capacity:
                comparison = f"{required_count - capacity:,} more than"
            else:
                comparison = "in longer consecutive ranges than"
            raise InputError(
                f"the program needs {required_count:,} {POOL_TITLES[pool]}, "
                f"{comparison} the {capacity:,} that are free",
                f"Reserve more with `{pool}` under [memory], or make the program smaller: "
                "fewer samples or rules, or a smaller `bank`.",
                self.plant.get_location(f"memory.{pool}"),
                code=ErrorCode.LIMIT_EXCEEDED,
            )
