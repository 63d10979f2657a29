"""Renders a report template as one self-contained HTML file."""

from pathlib import Path

from patterncc.report import descriptions
from patterncc.support.diagnostics import ErrorCode, InputError, SourceLocation
from patterncc.support.files import PathLike
from patterncc.support.templates import TemplateFilters, render_template

_FILTERS: TemplateFilters = frozendict(
    format_count=descriptions.format_count,
    format_decimal=descriptions.format_decimal,
    format_decimal_range=descriptions.format_decimal_range,
    format_percent=descriptions.format_percent,
    format_percent_range=descriptions.format_percent_range,
)


def check_html_path(output: PathLike | None) -> None:
    """Raise InputError unless `output` is None or an HTML file name.

    Call this before any slow work. It also keeps a typo from overwriting rules or data.
    """
    if output is not None and Path(output).suffix.lower() not in (".html", ".htm"):
        raise InputError(
            "a report is written as HTML",
            "End its name in .html, and print it from a browser for a PDF.",
            SourceLocation(str(output)),
            code=ErrorCode.INVALID_VALUE,
            parameter="output",
        )


def render_report_template(template_name: str, /, **variables: object) -> str:
    """Render `templates/report/<template_name>.html.j2`, with every value escaped."""
    return render_template(f"report/{template_name}.html.j2", variables, _FILTERS)
