"""Parses, classifies and checks the units in column headings."""

import re

from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation

_UNIT_SUFFIX = re.compile(r" ?[(\[（](?![0-9]+[)\]）])([^()\[\]（）]+)[)\]）]$")
# A unit has many notations, so a mismatch is reported only between two of these units.
_COMPARABLE_UNIT = re.compile(
    r"(m?bar|[hkm]?pa|psi|atm|mm ?h2o|mm ?hg|kgf/cm2)g?|(?:°|º|deg ?)?([cfk])", re.IGNORECASE
)
# Units of totals (time, counts, energy, volume, mass, km) are absent: a total may be a meter.
_STATE_UNIT = re.compile(
    r"""(?ix)
    (?:m?bar|[hkm]?pa|psi|atm|m?torr|(?:[mc]?m|in)\ ?(?:h2o|hg|wc|ws))\ ?(?:[ag]|abs)?
    | (?:°|º|deg(?:rees?)?\ ?)[cfk]? | ℃ | ℉ | celsius | fahrenheit | kelvin | rad
    | [nuµμmc]m | inch(?:es)? | ft | (?:milli|centi)met(?:er|re)s? | microns?
    | [uµμmk][av] | v[ad]c | volts? | amps? | [mk]w | watts? | k?va | [km]?(?:ohms?|Ω) | [km]?hz
    | k?n[\ ·.]?m | kn | kgf | lbf | rpm | [lg]pm | s?cfm | sccm | slm
    | %.* | percent | rh | pp[mb] | ph | ntu | brix | lux | lx | dba? | c(?:p|st)
    | (?:[mk]?g|kgf|[mk]?n|lbs?|t|[mc]?l|gal|n?[mck]?m[23²³]?|[uµμm]s|[uµμm]?mol|w|u|1|r|rev|rad)/.+
    | (?-i:[ACFKNVWm])
    """
)
_TIME_UNIT = re.compile(
    r"(?i)[muµμ]?s|m?secs?|(?:milli|micro)?se[ck](?:ond|unde)[sn]?|mins?|minute[sn]?"
    r"|h|hrs?|hours?|std|stunden?"
)


def is_state_unit(unit: str) -> bool:
    """Return whether `unit` is a known unit of an instantaneous quantity, such as bar or l/min."""
    return bool(_STATE_UNIT.fullmatch(unit.strip()))


def is_time_unit(unit: str) -> bool:
    """Return whether `unit` is a unit of duration, from microseconds to hours."""
    return bool(_TIME_UNIT.fullmatch(unit.strip()))


def strip_unit(name: str) -> str:
    """Return `name` without its unit: "Ps" for "Ps (bar)" or "Ps [bar]"."""
    return _UNIT_SUFFIX.sub("", name)


def get_stated_unit(heading: str) -> str:
    """Return "bar" for "Ps (bar)", and "" if `heading` states no unit."""
    return match[1].strip() if (match := _UNIT_SUFFIX.search(heading)) else ""


def check_unit(heading: str, plant_unit: str, location: SourceLocation) -> None:
    """Raise InputError if `heading` contradicts `plant_unit`. Readings are never converted."""
    stated_unit = get_stated_unit(heading)
    actual = _normalize_unit(stated_unit)
    expected = _normalize_unit(plant_unit.strip())
    if actual and expected and actual != expected:
        raise InputError(
            f'"{strip_unit(heading)}" is in {stated_unit} here, '
            f"and in {plant_unit} in the plant file",
            f"Convert the readings to {plant_unit}, or change the sensor's unit and range.",
            location,
            code=ErrorCode.CONFLICT,
        )


def _normalize_unit(unit: str) -> str | None:
    """Return the base notation of a pressure or temperature `unit`, or None for any other unit."""
    match = _COMPARABLE_UNIT.fullmatch(unit)
    return (match[1] or match[2]).lower() if match else None
