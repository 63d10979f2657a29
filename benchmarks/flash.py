"""Measures the line time of a full flash with read-back, from the frames of a real upload."""

import tempfile
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from patterncc.api.compiling import compile_program
from patterncc.api.inputs import load_plant
from patterncc.api.mining import mine
from patterncc.api.simulating import simulate
from patterncc.api.softplc import start_softplc
from patterncc.api.uploading import rollback, upload
from patterncc.ir.plant import ModbusConfig
from patterncc.runtime.modbus.ports import compute_transmission_seconds
from tests.runtime.gateway import start_gateway

EXAMPLE_DIRECTORY = files("patterncc.examples") / "bioreactor"
RECIPE_PATH = EXAMPLE_DIRECTORY / "immersion.toml"
TCP_EXTRA_BYTES = 4  # a TCP frame has a 6-byte header where RTU has a 2-byte CRC
RTU_FRAME_GAP_CHARACTERS = 3.5  # of silence before each RTU frame
REPLY_DELAY_SECONDS = 0.01
MODBUS_CONFIGS = {
    "RTU, 19,200 baud, 8N1": ModbusConfig(),
    "RTU, 19,200 baud, 8E1": ModbusConfig(parity="even"),
    "RTU, 9,600 baud, 8N1": ModbusConfig(baud=9600),
    "ASCII, 19,200 baud, 7E1": ModbusConfig(framing="ascii", parity="even"),
}


def record_frame_sizes(build_directory, rules, plant):
    """Return the RTU size of each request and reply of an upload, and of a rollback."""
    sizes = []

    def record_sizes(request, forward):
        reply = forward(request)
        sizes.extend(len(frame) - TCP_EXTRA_BYTES for frame in (request, reply))
        return reply

    with (
        start_softplc(build_directory, idle=True) as plc,
        start_gateway(record_sizes, plc.port) as address,
    ):
        port = f"tcp://{address}"
        history = build_directory / "history"
        assert upload(rules, plant, port, RECIPE_PATH, yes=True, history=history).written
        upload_frame_count = len(sizes)
        assert rollback(plant, port, yes=True, history=history).written
    return sizes[:upload_frame_count], sizes[upload_frame_count:]


def count_characters(sizes, config):
    if config.framing == "ascii":  # two characters to a byte, one check byte, ":" and CR LF
        return sum(2 * (size - 1) + 3 for size in sizes)
    return sum(size + RTU_FRAME_GAP_CHARACTERS for size in sizes)


def main():
    plant = load_plant(EXAMPLE_DIRECTORY / "plant.toml")
    rules = mine(simulate(cycles=400), None, plant=plant, trial=False, seed=0).rules
    print(f"{rules.test_count} tests and a recipe, over other settings\n")
    print("| Line | Requests | Characters | Line time | With 10 ms a reply | A later flash |")
    print("|---|---|---|---|---|---|")
    old_build = compile_program(
        EXAMPLE_DIRECTORY / "table5.rules", plant, "k120s", RECIPE_PATH, table=True
    )
    for name, config in MODBUS_CONFIGS.items():
        with tempfile.TemporaryDirectory() as directory:
            old_build.save(directory)
            upload_sizes, rollback_sizes = record_frame_sizes(
                Path(directory), rules, replace(plant, modbus=config)
            )
        character_count = count_characters(upload_sizes, config)
        request_count = len(upload_sizes) // 2
        upload_seconds = compute_transmission_seconds(config, character_count)
        durations = (
            upload_seconds,
            upload_seconds + REPLY_DELAY_SECONDS * request_count,
            compute_transmission_seconds(config, count_characters(rollback_sizes, config)),
        )
        duration_cells = " | ".join(f"{seconds:.2f} s" for seconds in durations)
        print(f"| {name} | {request_count} | {character_count:,.0f} | {duration_cells} |")


if __name__ == "__main__":
    main()
