"""Lists the input and output signals to which a plant gives addresses."""

from collections.abc import Iterator
from typing import NamedTuple

from patterncc.ir.plant import Plant


class PlantSignal(NamedTuple):
    key: str  # in the plant file
    address: str
    is_word: bool
    is_output: bool  # the program writes it


def list_signals(plant: Plant) -> list[PlantSignal]:
    """Return the signals of `plant` that have an address."""
    return [
        PlantSignal(key, address, is_word, is_output)
        for key, address, is_word, is_output in _iterate_signal_keys(plant)
        if address
    ]


def _iterate_signal_keys(plant: Plant) -> Iterator[tuple[str, str | None, bool, bool]]:
    """Yield the fields of a `PlantSignal` for every key that can hold an address."""
    for index, sensor in enumerate(plant.sensors):
        yield f"sensor.{index}", sensor.address, True, False
    for index, output in enumerate(plant.outputs):
        yield f"output.{index}", output.address, output.scale is not None, True
    yield "plc.verdict", plant.verdict, True, True

    input_bits = {
        "plc.start": plant.start,
        "plc.begin": plant.begin,
        "alarms.reset": plant.alarms.reset,
        "alarms.acknowledge": plant.alarms.acknowledge,
    }
    for key, address in input_bits.items():
        yield key, address, False, False

    output_bits = {"alarms.horn": plant.alarms.horn, "alarms.healthy": plant.alarms.healthy}
    output_bits |= {f"alarms.lamps.{index}": lamp for index, lamp in enumerate(plant.alarms.lamps)}
    for key, address in output_bits.items():
        yield key, address, False, True
