"""Scopes, which declare the variables of one machine in a scan program."""

from patterncc.abi.register_map import (
    COMMAND_NAMES,
    STATUS_DESCRIPTIONS,
    STATUS_NAMES,
    Command,
    RegisterMap,
    Status,
)
from patterncc.ir.alarms import FLAGS_PER_WORD
from patterncc.ir.plant import Sensor
from patterncc.ir.scan_program import (
    ArrayElement,
    FlagWord,
    MemoryArea,
    Timer,
    Variable,
    VariableKind,
    make_and,
    negate,
)


class Scope:
    """The variables, timers, ports and registers of the machine `machine_name`.

    Lowering declares everything through a scope, so the rungs of two machines share only the
    system bits and the controller's registers. Declaring a name again gives an equal variable.
    The attributes are the signals that pass between the sections of a program.
    """

    def __init__(self, register_map: RegisterMap, machine_name: str = "") -> None:
        self.register_map = register_map
        self.plant = register_map.plant
        self.machine_name = machine_name

        self.start = self.declare_bit("start", "a cycle begins in this scan")
        self.tick = self.declare_bit("tick", "a sample is due")
        self.abort = self.declare_bit("abort", "the cycle is aborted")
        self.sample_taken = self.declare_bit("taken", "a sample was taken in this scan")
        self.decided = self.declare_bit("decided", "the verdict was given in this scan")
        self.second_pulse = self.declare_bit("second", "on for one scan each second")
        self.wet = self.declare_bit("wet", "a loop that needs draining is in a step")
        self.crop_begins = self.declare_bit("begin", "a new crop begins in this scan")
        self.age_known = self.declare_bit("age known")
        self.recipe_active = self.declare_bit(
            "recipe active", "the crop age runs, and the recipe drives its outputs"
        )
        self.checking_bank = self.declare_bit("checking", "the inbox is checked in this scan")
        self.scratch_long = self.declare_variable("widened", "long", description="scratch")

        self.running = self.get_status_bit(Status.RUNNING)
        self.evaluating = self.get_status_bit(Status.EVALUATING)
        self.faulty = self.get_status_bit(Status.FAULTY)
        self.loaded = self.get_status_bit(Status.LOADED)
        self.bench = self.get_status_bit(Status.BENCH)
        self.bench_cycle = self.get_status_bit(Status.BENCH_CYCLE)
        self.growing = self.get_status_bit(Status.GROWING)
        self.draining = self.get_status_bit(Status.DRAINING)
        self.stopped = self.get_status_bit(Status.STOPPED)

        self.between_cycles = make_and(negate(self.running), negate(self.evaluating))

    def declare_variable(
        self,
        name: str,
        kind: VariableKind,
        length: int | None = None,
        *,
        area: MemoryArea = "words",
        description: str = "",
    ) -> Variable:
        return Variable(name, kind, length, area, description, machine=self.machine_name)

    def declare_bit(self, name: str, description: str = "", *, namespace: str = "") -> Variable:
        return Variable(
            name, description=description, namespace=namespace, machine=self.machine_name
        )

    def declare_timer(self, name: str, milliseconds: int) -> Timer:
        return Timer(name, milliseconds, machine=self.machine_name)

    def get_register(self, name: str) -> Variable:
        """Return the variable of the register map's field `name`."""
        field = self.register_map.fields[name]
        return Variable(
            name,
            "long" if field.is_long else "int",
            field.length,
            field.area,
            field.description,
            machine=self.machine_name if field.owner == "machine" else "",
        )

    def get_status_bit(self, flag: Status) -> Variable:
        return self.declare_bit(STATUS_NAMES[flag], STATUS_DESCRIPTIONS[flag])

    def get_command_bit(self, flag: Command) -> Variable:
        return self.declare_bit(f"{COMMAND_NAMES[flag]} command")

    def get_port(self, key: str, description: str, *, is_word: bool = False) -> Variable:
        """Return the input or output whose address stands at `key` in the plant file."""
        kind: VariableKind = "int" if is_word else "bit"
        return self.declare_variable(key, kind, area="port", description=description)

    def get_output_port(self, name: str) -> Variable:
        outputs = self.plant.outputs
        index = [output.name for output in outputs].index(name)
        return self.get_port(f"output.{index}", name, is_word=outputs[index].scale is not None)

    def get_sample_element(self, sensor_name: str, sample: int) -> ArrayElement:
        return self.get_register("history")[self.register_map.history_offsets[sensor_name] + sample]

    def get_fault_bit(self, sensor: Sensor) -> Variable:
        return self.declare_bit(f"fault of {sensor.name}", "faulty in this cycle")

    def get_fault_flags(self) -> list[FlagWord]:
        """Return the words of the `faults` register, each with its sensors' fault bits."""
        bits = tuple(map(self.get_fault_bit, self.plant.sensors))
        return [
            FlagWord(self.get_register("faults")[index], bits[start : start + FLAGS_PER_WORD])
            for index, start in enumerate(range(0, len(bits), FLAGS_PER_WORD))
        ]

    def get_raised_bit(self, alarm_code: int) -> Variable:
        return self.declare_bit(f"raise {alarm_code}", f"alarm {alarm_code} is raised in this scan")

    def get_raised_word(self, word_index: int) -> Variable:
        return self.declare_variable(
            f"raised {word_index}", "int", area="flags", description="alarms raised in this scan"
        )
