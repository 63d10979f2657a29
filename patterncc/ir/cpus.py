"""The CPU types that `plc.cpu` can name. The compiler and the checker each map their devices."""

import re

from patterncc.ir.plant import Plant
from patterncc.support.diagnostics import ErrorCode, InputError

XGB_CPUS = ("XBC-E", "XBC-S", "XBC-H", "XBM-S", "XBM-H2")
# Every program for a plant without `cpu` has this CPU's addresses.
_UNSTATED_XGB_CPU = "XBC-H"
XGB_CPU_HINT = (
    f"Under [plc], set cpu to one of {', '.join(XGB_CPUS)}, or to the model number on the PLC, "
    'as in cpu = "XBC-DR32H".'
)
# A type ("XBC-H"), XG5000's name for it ("XGB-XBCH"), or a model number ("XBC-DR32H/DC").
_XGB_NAME = re.compile(r"(?:XGB)?(XB[CM])(?:D[NPR][0-9]{2})?(E|SU|S|H2|H)(?:/DC)?")


def get_xgb_cpu(plant: Plant) -> str:
    """Return the member of `XGB_CPUS` that `plant.cpu` names, or raise InputError."""
    if plant.cpu is None:
        return _UNSTATED_XGB_CPU
    if match := _XGB_NAME.fullmatch(re.sub(r"[\s_-]", "", plant.cpu.upper())):
        cpu = f"{match[1]}-{match[2].removesuffix('U')}"
        if cpu in XGB_CPUS:
            return cpu
    hint = XGB_CPU_HINT
    if plant.cpu.upper().startswith(("XEC", "XEM")):
        hint = 'That CPU takes Structured Text: use target = "xec", and remove cpu.'
    raise InputError(
        f'the target xgb has no device map for the CPU "{plant.cpu}"',
        hint,
        plant.get_location("plc.cpu"),
        code=ErrorCode.UNSUPPORTED,
    )
