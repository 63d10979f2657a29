"""Describes the export format of each SCADA vendor, and the column names that logs use.

Column names and metadata keys are in the form that `normalize_header` returns.
"""

from dataclasses import dataclass

from patterncc.data.timestamps import DAY, SERIAL_EPOCH

_OPC_GOOD_QUALITY_CODES = tuple(map(str, range(192, 220)))


@dataclass(frozen=True)
class VendorPreset:
    name: str = ""
    required_columns: tuple[str, ...] = ()  # the header has all of these
    metadata_key: str = ""  # a row above the header begins with this
    has_preamble: bool = False  # there are metadata rows between the header and the data
    time_column_name: str = ""  # the name of the numeric time columns, which override any others
    tick_microseconds: float = 0  # the unit of those columns
    epoch: int = 0
    quality_column_name: str = ""
    good_quality_codes: tuple[str, ...] = ("good", "ok", "true", "valid", *_OPC_GOOD_QUALITY_CODES)
    shutdown_tag: str = ""  # the tag that records a shutdown of the logger
    missing_value: float | None = None


# The first preset that matches a log is used.
VENDOR_PRESETS = (
    VendorPreset(
        "WinCC panel",
        required_columns=("varname", "varvalue", "timems"),
        time_column_name="timems",  # despite its name, millionths of a day
        tick_microseconds=DAY / 10**6,
        epoch=SERIAL_EPOCH,
        good_quality_codes=("1",),
        shutdown_tag="$RT_OFF$",
    ),
    VendorPreset(
        "WinCC panel",
        required_columns=("varname", "varvalue"),
        good_quality_codes=("1",),
        shutdown_tag="$RT_OFF$",
    ),
    VendorPreset(
        "WinCC archive",
        required_columns=("tagid", "tagname", "datasource"),
        good_quality_codes=("128", "192"),
    ),
    VendorPreset(
        "AVEVA Historian",
        required_columns=("tagname", "opcquality"),
        quality_column_name="opcquality",
    ),
    VendorPreset(
        "FactoryTalk View",
        required_columns=("millitm",),
        quality_column_name="status",
        good_quality_codes=(),
    ),
    VendorPreset("Weintek", required_columns=("date", "time", "millisecond"), missing_value=32767),
    VendorPreset("Ignition data set", metadata_key="names", has_preamble=True),
    VendorPreset(
        "TwinCAT Scope",
        metadata_key="starttimeofexport",
        has_preamble=True,
        time_column_name="name",
        tick_microseconds=1000,
    ),
    VendorPreset(
        "OPC UA", required_columns=("statuscode",), good_quality_codes=("0", "0x00000000", "good")
    ),
    *(
        VendorPreset(required_columns=(name,), good_quality_codes=("1", "true", "good"))
        for name in ("validity", "valid")
    ),
)

_COLUMN_NAME_TEXTS = {
    "time": "time timestamp sourcetimestamp tstamp datetime dateandtime timestring ts t zeit"
    " zeitstempel hora fechahora times timems localtime timeutc utctime utc epoch unixtime seconds"
    " millis elapsed",
    "date": "date datum fecha",
    "milliseconds": "millisecond milliseconds millitm ms",
    "tag": "varname tagname tagpath tag path variable signal sensor item channel topic field name",
    "value": "varvalue value val reading payload wert valor",
    "quality": "validity quality qualitycode qualityflag opcquality dataquality qual statuscode"
    " valid qualität qualité calidad",
    "machine": "machine machineid device deviceid reactor bioreactor station maschine máquina unit",
}
# The usual names of the column that has each role, in order of preference.
COLUMN_NAMES_BY_ROLE = frozendict(
    {role: tuple(text.split()) for role, text in _COLUMN_NAME_TEXTS.items()}
)
# Words that historians write instead of a reading.
BAD_READING_TEXTS = frozenset(
    ["bad", "badinput", "commfail", "error", "iotimeout", "nodata", "shutdown"]
)
BIT_VALUES_BY_TEXT = frozendict(
    dict.fromkeys(["off", "false", "closed", "no", "aus", "falsch", "falso", "faux"], "0")
    | dict.fromkeys(["on", "true", "open", "yes", "ein", "wahr", "verdadero", "vrai"], "1")
)
