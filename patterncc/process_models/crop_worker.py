"""Runs PCSE's WOFOST model of barley: reads one JSON line of weather, writes one line of yield.

Importing PCSE writes to the home directory, prints, and reconfigures logging, so only this process
imports it. The imports must stay lazy: `serve_requests` first redirects the home directory.
"""

import gc
import json
import logging
import os
import sqlite3
import sys
from collections.abc import Sequence
from contextlib import closing, redirect_stdout
from datetime import date, timedelta
from pathlib import Path
from typing import Any

lazy from pcse.base import ParameterProvider, WeatherDataContainer, WeatherDataProvider
lazy from pcse.models import Wofost72_WLP_CWB
lazy from pcse.settings import settings
lazy from pcse.start_wofost import namedtuple_factory
lazy from pcse.tests import db_input
lazy from pcse.util import astro, reference_ET

# For each day: light in kJ/m2, wind in m/s and rain in mm.
type DailyWeather = Sequence[Sequence[float]]

# These three select the records in PCSE's demo database.
GRID_ID = 31031
SIMULATION_YEAR = 2000
BARLEY_CROP_ID = 3
EMERGENCE_DATE = date(SIMULATION_YEAR, 4, 15)
FIXED_WEATHER_VALUES = frozendict(LAT=52.0, ELEV=7.0, TMIN=12.0, TMAX=22.0, VAP=14.0)
PADDING_DAY_COUNT = 2  # the engine reads the weather beyond the harvest date
_MM_PER_CM = 10


def load_barley_parameters() -> dict[str, Any]:
    """Load the crop, soil and site parameters from PCSE's demo database."""
    with closing(sqlite3.connect(Path(settings.PCSE_USER_HOME, "pcse.db"))) as database:
        database.row_factory = namedtuple_factory
        return {
            "cropdata": db_input.fetch_cropdata(database, GRID_ID, SIMULATION_YEAR, BARLEY_CROP_ID),
            "soildata": db_input.fetch_soildata(database, GRID_ID),
            "sitedata": db_input.fetch_sitedata(database, GRID_ID, SIMULATION_YEAR),
        }


def build_weather_provider(daily_weather: DailyWeather) -> Any:
    # The cache of `astro` grows with every crop and slows the next. No public API clears it.
    astro.__defaults__[0].clear()
    records_by_day = {}
    padded_weather = [*daily_weather, *[daily_weather[-1]] * PADDING_DAY_COUNT]
    for day_index, (light, wind, rain) in enumerate(padded_weather):
        day = EMERGENCE_DATE + timedelta(day_index)
        conditions = {**FIXED_WEATHER_VALUES, "DAY": day, "IRRAD": 1000 * light, "WIND": wind}
        evaporation_mm = reference_ET(**conditions, ANGSTA=0.18, ANGSTB=0.55, ETMODEL="PM")
        e0, es0, et0 = (depth / _MM_PER_CM for depth in evaporation_mm)
        records_by_day[day] = WeatherDataContainer(
            **conditions, LON=5.0, RAIN=rain / _MM_PER_CM, E0=e0, ES0=es0, ET0=et0
        )

    # A class at module level would import PCSE too early.
    class RecordedWeatherProvider(WeatherDataProvider):  # type: ignore[misc]
        def __call__(self, day: date, member_id: int = 0) -> Any:
            return records_by_day[day]

    return RecordedWeatherProvider()


def simulate_yield(parameters: dict[str, Any], daily_weather: DailyWeather) -> float:
    """Return the above-ground dry mass at harvest, in kg/ha."""
    calendar = {
        "crop_name": "barley",
        "variety_name": "spring",
        "crop_start_date": EMERGENCE_DATE,
        "crop_start_type": "emergence",
        "crop_end_date": EMERGENCE_DATE + timedelta(len(daily_weather)),
        "crop_end_type": "earliest",
        "max_duration": len(daily_weather) + 1,
    }
    agromanagement = [
        {EMERGENCE_DATE: {"CropCalendar": calendar, "TimedEvents": None, "StateEvents": None}}
    ]
    model = Wofost72_WLP_CWB(
        ParameterProvider(**parameters), build_weather_provider(daily_weather), agromanagement
    )
    model.run_till_terminate()
    return float(model.get_summary_output()[0]["TAGP"])


def serve_requests(home_directory: str) -> None:
    # These are set after startup, because Python finds user packages through the real home.
    os.environ.update(dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR"), home_directory))
    response_stream = sys.stdout
    with redirect_stdout(sys.stderr):
        parameters = load_barley_parameters()
        logging.disable()
        gc.freeze()  # PCSE collects garbage at each harvest, which would take a third of the time.
        for line in sys.stdin:
            response_stream.write(f"{simulate_yield(parameters, json.loads(line))!r}\n")
            response_stream.flush()


if __name__ == "__main__":
    serve_requests(sys.argv[1])
