"""Checks a program that was typed into a PLC against the listing that it was typed from."""

from patterncc.api.inputs import load_installed_plant, load_rules
from patterncc.ir.plant import Plant
from patterncc.ir.rules import RuleSet
from patterncc.runtime.commissioning.bench_test import CommissioningResult, commission_plc
from patterncc.runtime.commissioning.checklist import format_checklist
from patterncc.runtime.softplc.controller import SoftPlc
from patterncc.support.files import PathLike, write_file
from patterncc.support.progress import Progress, ignore_progress


def commission(
    folder: PathLike,
    port: str | None = None,
    rules: PathLike | RuleSet | None = None,
    *,
    plant: PathLike | Plant | None = None,
    sheet: PathLike | None = None,
    target: str | None = None,
    wait: float | None = None,
    progress: Progress = ignore_progress,
) -> CommissioningResult:
    """Play test cycles into the PLC in bench mode, and compare its memory with the listing's.

    Args:
        folder: The build directory of the program.
        port: A serial device or a TCP address. The default is `modbus.port` in the plant.
        rules: The rules that the program was compiled from. An inline program needs them.
        plant: A plant whose [modbus] settings replace those in `folder`. The rest is ignored.
        sheet: The file to write the checks that need a witness to.
        target: The name of the PLC target, if `folder` holds several.
        wait: The seconds to wait for the PLC to be idle. The default is one cycle plus 15 s.
        progress: Receives progress reports. If it raises `CancelledError`, the PLC's state is
            restored and bench mode ends before the error propagates.
    """
    reference_plc = SoftPlc.from_build_directory(folder, target)
    link_plant = reference_plc.plant if plant is None else load_installed_plant(plant)
    source_rules = None if rules is None else load_rules(rules, reference_plc.plant)
    result = commission_plc(reference_plc, source_rules, port, link_plant, wait, progress)
    if sheet:
        write_file(sheet, format_checklist(reference_plc, result.outcome))
    return result


def write_checklist(folder: PathLike, sheet: PathLike, target: str | None = None) -> None:
    """Write the sheet of checks that need a witness, without connecting to a PLC.

    Args:
        folder: The build directory of the program.
        sheet: The file to write.
        target: The name of the PLC target, if `folder` holds several.
    """
    write_file(sheet, format_checklist(SoftPlc.from_build_directory(folder, target), "not run"))
