"""Pairs one target's files with the inputs that they are verified against."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from patterncc.abi.register_map import RegisterMap, compute_recipe_id, plan_register_map
from patterncc.abi.targets import TARGET_SPECS
from patterncc.ir.alarms import Alarm
from patterncc.ir.plant import Plant
from patterncc.ir.recipe import Recipe
from patterncc.ir.rules import RuleSet
from patterncc.simulator.build_directory import BuildArtifacts, LiftedProgram
from patterncc.verify.plc import Plc


def has_output_action(alarm: Alarm) -> bool:
    """Return whether raising `alarm` changes an output."""
    return not alarm.fault.is_shadow and (alarm.fault.stops_recipe or alarm.fault.boost is not None)


@dataclass(frozen=True)
class VerificationContext:
    artifacts: BuildArtifacts
    lifted_program: LiftedProgram
    plant: Plant
    rules: RuleSet | None
    recipe: Recipe | None

    @property
    def register_map(self) -> RegisterMap:
        """The map of an inline program. Use it only for the classes, alarms and history."""
        return plan_register_map(self.plant, self.rules, self.recipe, False, 0)

    @property
    def alarms(self) -> tuple[Alarm, ...]:
        """The alarms, with a table program's spare slots and its names for unpinned alarms."""
        table_mode = self.artifacts.manifest.table
        return plan_register_map(self.plant, self.rules, self.recipe, table_mode, 0).alarms

    @cached_property
    def is_recipe_missing(self) -> bool:
        """Whether the program runs a recipe, but `recipe` is None."""
        return self.recipe is None and self.read_fingerprint("recipe_id") != 0

    def read_fingerprint(self, field: str) -> int:
        """Return the fingerprint that the program writes to `field` in its first scan."""
        plc = Plc(self.artifacts, self.lifted_program.program)
        plc.scan()
        return plc.read(field)

    def check_manifest(self, plc: Plc) -> None:
        """Raise CheckError if the manifest disagrees with the inputs or with the code of `plc`.

        Every other check relies on the manifest to locate fields and ports.
        """
        for message in self._iter_manifest_mismatches(plc):
            raise self.artifacts.create_error(message)

    def _iter_manifest_mismatches(self, plc: Plc) -> Iterator[str]:
        manifest = self.artifacts.manifest
        register_map = self.register_map
        if self.recipe and plc.read("recipe_id") != compute_recipe_id(self.recipe):
            yield "the program was not compiled for a recipe with these loops, steps and stages"
        for port, address in _iter_port_addresses(self.plant):
            if address and port in plc.ports and not _is_port_at_address(plc, port, address):
                yield f"the program does not have {port} at {address}, as the plant says"
        if self.rules is None:
            return
        if "history" not in plc.fields or len(plc.fields["history"]) != register_map.history_words:
            yield "the program was compiled for other sensors, or for a cycle of another length"
        if tuple(manifest.classes) != register_map.classes:
            yield f"the program's classes are {', '.join(manifest.classes)}"
        manifest_keys = {
            (entry.kind, entry.name, entry.code, entry.word, entry.mask, entry.shadow)
            for entry in manifest.alarms
        }
        expected_alarms = [alarm for alarm in register_map.alarms if alarm.kind != "system"]
        if not self.is_recipe_missing:  # the system alarms depend on the recipe
            expected_alarms += [alarm for alarm in self.alarms if alarm.kind == "system"]
        for alarm in expected_alarms:
            is_shadow = alarm.fault.is_shadow
            key = (alarm.kind, alarm.name, alarm.code, alarm.word_index, alarm.mask, is_shadow)
            if key not in manifest_keys:
                yield f'the program does not have "{alarm.name}" as its alarm {alarm.code}'


def _iter_port_addresses(plant: Plant) -> Iterator[tuple[str, str | None]]:
    """Yield the name of each port, and the address that `plant` gives it."""
    for index, sensor in enumerate(plant.sensors):
        yield f"sensor.{index}", sensor.address
    for index, output in enumerate(plant.outputs):
        yield f"output.{index}", output.address
    for index, lamp_address in enumerate(plant.alarms.lamps):
        yield f"alarms.lamps.{index}", lamp_address
    yield "plc.start", plant.start
    yield "plc.verdict", plant.verdict
    yield "plc.begin", plant.begin
    yield "alarms.acknowledge", plant.alarms.acknowledge
    yield "alarms.reset", plant.alarms.reset
    yield "alarms.horn", plant.alarms.horn
    yield "alarms.healthy", plant.alarms.healthy


def _is_port_at_address(plc: Plc, port: str, address: str) -> bool:
    try:
        return plc.program.locate_cells(address) == plc.ports[port]
    except KeyError:
        # The address of another make of PLC names nothing in ST, so there is nothing to compare.
        is_structured_text = plc.program.step_count is None
        spec = TARGET_SPECS.get(plc.manifest.target)  # None if the manifest was edited
        is_unlocated = (spec is not None and not spec.has_located_io) or not address.startswith("%")
        return is_structured_text and is_unlocated
