"""Maps each target of `abi/targets.py` to its back end."""

from patterncc.backends.lg import listing
from patterncc.backends.st import plcopen, portable, xec
from patterncc.backends.target import Target
from patterncc.support.diagnostics import ErrorCode, InputError, suggest_name

TARGETS = frozendict(
    (target.name, target)
    for target in (
        portable.ST_TARGET,
        plcopen.PLCOPEN_TARGET,
        plcopen.CODESYS_TARGET,
        listing.K120S_TARGET,
        listing.K120S_ECONOMY_TARGET,
        listing.XGB_TARGET,
        xec.XEC_TARGET,
    )
)


def find_target(name: str) -> Target:
    """Return the target `name`, in any letter case. Raise InputError if there is none."""
    if name.casefold() not in TARGETS:
        raise InputError(
            f'there is no target "{name}"',
            suggest_name(name, TARGETS),
            code=ErrorCode.UNKNOWN_NAME,
            parameter="target",
        )
    return TARGETS[name.casefold()]
