"""A small plant, with its rule and recipe files in one directory."""

from contextlib import suppress
from random import Random

from patterncc.api.compiling import compile_program
from patterncc.api.softplc import start_softplc
from patterncc.api.uploading import upload
from patterncc.support.diagnostics import InputError
from tests.fuzz.random_plants import generate_plant, generate_recipe
from tests.random_rules import generate_rule_set

PLANT_TOML = """
[cycle]
samples = 6
period = 1

[[sensor]]
name = "Ps"
unit = "bar"
range = [-0.1, 0.3]
counts = [0, 4000]
address = "D4980"

[[sensor]]
name = "Pfv"
unit = "bar"
range = [-0.1, 0.3]
counts = [0, 4000]
address = "D4981"

[plc]
cpu = "XBC-H"
start = "P0000"
verdict = "D3400"
classes = ["normal", "leak", "blockage"]

[[output]]
name = "push_valve"
address = "P0040"

[[output]]
name = "withdraw_valve"
address = "P0041"

[limits]
withdraw = ["5 s", "20 s"]
"""

OLD_RULES = """
DEFAULT normal
IF Ps3 <= 0.10 THEN leak
ALARM IF Pfv2 <= 0.01 THEN "no air"
"""
NEW_RULES = """
DEFAULT normal
IF Ps3 <= 0.15 THEN leak WEIGHT 2
IF Pfv6 > 0.2 AND deltaPs4 > 0 THEN blockage WEIGHT 3
ALARM IF Pfv2 <= 0.01 THEN "no air"
"""
RECIPE_TEMPLATE = """
[[loop]]
name = "immersion"
every = "{every}"
drain = "withdraw"

[[loop.step]]
name = "push"
time = "10 s"
on = ["push_valve"]

[[loop.step]]
name = "withdraw"
time = "10 s"
on = ["withdraw_valve"]

[[stage]]
name = "growth"
days = 30
"""


def make_constant_cycle(ps, pfv=0.1):
    """Return the counts of one cycle, for the readings `ps` and `pfv` in bar."""
    return [[round((reading + 0.1) * 10_000) for reading in (ps, pfv)]] * 6


class PlantWorkspace:
    def __init__(self, directory, async_io=False):
        self.directory = directory
        self.async_io = async_io
        self.build_directory = directory / "build"
        self.plant_path = self.write_file("plant.toml", PLANT_TOML)
        self.old_rules_path = self.write_file("old.rules", OLD_RULES)
        self.new_rules_path = self.write_file("new.rules", NEW_RULES)
        self.slow_recipe_path = self.write_file("slow.toml", RECIPE_TEMPLATE.format(every="3 h"))
        self.fast_recipe_path = self.write_file("fast.toml", RECIPE_TEMPLATE.format(every="2 h"))

    def write_file(self, name, text):
        (self.directory / name).write_text(text, encoding="utf-8")
        return self.directory / name

    def extend_plant(self, text):
        self.write_file("plant.toml", PLANT_TOML + text)

    def compile_old_rules(self, table=True, recipe=None, target="k120s"):
        build = compile_program(self.old_rules_path, self.plant_path, target, recipe, table)
        build.save(self.build_directory)

    def write_random_program(self, seed, target):
        """Write a random plant and rules, and as slow.toml a random recipe that is valid for it."""
        random = Random(seed)
        self.write_file("old.rules", generate_rule_set(seed).format_rules())
        for _ in range(200):
            recipe_text = generate_recipe(random)
            self.write_file("slow.toml", recipe_text)
            self.write_file("plant.toml", generate_plant(random, target, recipe_text))
            with suppress(InputError):
                compile_program(self.old_rules_path, self.plant_path, target, self.slow_recipe_path)
                return
        raise AssertionError(f"seed {seed} gives no valid recipe")

    def start_plc(self, port="tcp://127.0.0.1:0", table=True, recipe=None, speed=0, **options):
        """Start a soft PLC. At speed 0, time passes only for a played cycle or a request."""
        self.compile_old_rules(table, recipe)
        return start_softplc(
            self.build_directory, port, speed=speed, async_io=self.async_io, **options
        )

    def upload_settings(self, rules, port, recipe=None, **options):
        return upload(rules, self.plant_path, port, recipe, yes=True, **options)

    def get_cli_options(self, plc):
        return "--plant", self.plant_path, "--port", plc.port


def run_cycle(plc, samples):
    """Run one cycle with `samples`, and return the plant's verdict word."""
    with plc.lock:
        plc.run_cycle(samples)
        return plc.soft_plc.plc.peek("D3400")


def read_field(plc, name):
    with plc.lock:
        return plc.soft_plc.plc.read_array(name)


def begin_cycle(plc):
    with plc.lock:
        plc.soft_plc.plc.set_input("plc.start", 1)
        plc.soft_plc.plc.scan()
