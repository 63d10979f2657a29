"""Normalizes names for comparison. Two names match if they have the same normalized form."""

import re
import unicodedata


def normalize_name(name: str) -> str:
    """Normalize the `name` of a column, sensor or tag, so that "Start Time" matches "start_time".

    Letter case and the choice of spaces or underscores are ignored. Punctuation is significant.
    """
    return re.sub(r"[\s_]+", "_", name.strip().casefold())


def normalize_setting_name(name: str) -> str:
    """Normalize the `name` of a setting: like `normalize_name`, but punctuation is a separator."""
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def normalize_header(name: str) -> str:
    """Reduce the `name` of a log column to lower-case letters and digits: "Time_ms" is "timems"."""
    return "".join(filter(str.isalnum, name.casefold()))


def normalize_label(text: str) -> str:
    """Normalize a typed class or machine name, so that "Leak", "leak" and "leak." match.

    Letter case, Unicode compatibility forms, repeated spaces and final periods are ignored.
    """
    return " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".").split())
