"""A compiled program on a simulated PLC, driven through its inputs."""

from patterncc.abi.register_map import Command
from patterncc.api.compiling import compile_program
from patterncc.frontend.config.plant_file import parse_plant
from patterncc.frontend.config.recipe_file import parse_recipe
from patterncc.frontend.rules.parser import parse_rules
from patterncc.verify.plc import Plc

SCAN_TIME_MS = 50


class PlcTestDriver:
    def __init__(
        self, directory, target, rules, plant, recipe=None, table=False, load_settings=True
    ):
        self.plant = parse_plant(plant)
        rules = rules and parse_rules(rules, "test.rules", self.plant)
        recipe = recipe and parse_recipe(recipe, "recipe.toml")
        compile_program(rules, self.plant, target, recipe, table).save(directory)
        self.plc = Plc.load(directory, self.plant, target)
        self.advance_time(0.1)
        if load_settings:
            self.plc.load_settings()
        if self.read_alarm_names() == {"memory lost"}:
            self.plc.send_command(Command.ACKNOWLEDGE | Command.RESET)

    def advance_time(self, seconds):
        for _ in range(round(seconds * 1000 / SCAN_TIME_MS)):
            self.plc.scan(SCAN_TIME_MS)
        self.plc.raise_first_trap()

    def pulse_input(self, port):
        self.plc.set_input(port, 1)
        self.advance_time(0.05)
        self.plc.set_input(port, 0)
        self.advance_time(0.05)

    def run_cycle(self, samples):
        """Run a cycle, holding each of `samples` from 0.5 s before its time to 0.5 s after."""
        self.pulse_input("plc.start")
        self.advance_time(0.4)
        for readings in samples:
            self.plc.set_readings(readings)
            self.advance_time(1)
        self.advance_time(0.5)
        return self.verdict

    @property
    def verdict(self):
        code = self.plc.read_port("plc.verdict")
        return {0: "none", -1: "not judged"}.get(code) or self.plc.manifest.classes[code - 1]

    def read_alarm_names(self, field="latched"):
        codes = self.plc.alarm_codes(field)
        return {alarm.name for alarm in self.plc.manifest.alarms if alarm.code in codes}

    def cut_power(self):
        self.plc.simulate_power_cut()
        self.advance_time(0.1)
