"""Builds small charts as lists of SVG elements. A template writes them and escapes their text."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from patterncc.ir.cycles import FloatArray

type Coordinates = Sequence[float] | FloatArray
type SvgAttributes = dict[str, float | str]

# These sizes are in pixels.
PAGE_WIDTH = 980
_LABEL_CHARACTER_WIDTH = 6.2
_TICK_CHARACTER_WIDTH = 6.8
_LINE_HEIGHT = 11
_BASELINE_OFFSET = 3.5  # from the vertical centre of a text to its baseline
_X_TICKS_HEIGHT = 14
_X_TITLE_HEIGHT = 15

_STEP_MANTISSAS = (1, 2, 5, 10, 20)
_ROUNDING_TOLERANCE = 1e-9


class SvgElement(NamedTuple):
    tag: str
    css_classes: str
    attributes: SvgAttributes
    text: str = ""
    tooltip: str = ""


class ChartAxis(NamedTuple):
    low: float
    high: float
    title: str = ""
    ticks: tuple[tuple[float, str], ...] = ()  # the value and the text of each tick

    @property
    def bounds(self) -> tuple[float, float]:
        return self.low, self.high


class OccupiedArea(NamedTuple):
    """An area, one line high, that labels must not cover. `x` and `y` are its centre in pixels."""

    x: float
    y: float
    half_width: float

    def has_overlap(self, other: OccupiedArea) -> bool:
        is_beside = abs(self.x - other.x) > self.half_width + other.half_width
        return not (is_beside or abs(self.y - other.y) >= _LINE_HEIGHT)


def build_axis(
    values: Iterable[float], title: str = "", max_intervals: int = 5, padding: float = 0.04
) -> ChartAxis:
    """Return an axis that spans `values`, with at most `max_intervals` between round ticks.

    `padding` is the margin at each end, as a fraction of the range.
    """
    finite_values = [float(value) for value in values if math.isfinite(value)] or [0.0]
    low, high = min(finite_values), max(finite_values)
    margin = (high - low) * padding if high > low else (abs(high) / 10 or 1)
    low, high = low - margin, high + margin
    magnitude = 10.0 ** math.floor(math.log10((high - low) / max_intervals))
    steps = (mantissa * magnitude for mantissa in _STEP_MANTISSAS)
    step = next(step for step in steps if step * max_intervals >= high - low)
    multiples = range(math.ceil(low / step), math.floor(high / step + _ROUNDING_TOLERANCE) + 1)
    # All ticks have the same number of decimals, as in 0.10 and 0.12.
    decimals = max(0, -math.floor(math.log10(step) + _ROUNDING_TOLERANCE))
    format_spec = f".{decimals}f" if decimals <= 6 and max(-low, high) < 1e9 else ".9g"
    ticks = tuple((multiple * step, format(multiple * step, format_spec)) for multiple in multiples)
    return ChartAxis(low, high, title, ticks)


def build_percent_axis(
    values: Iterable[float], title: str = "", padding: float = 0.04
) -> ChartAxis:
    axis = build_axis(values, title, max_intervals=7, padding=padding)
    return axis._replace(ticks=tuple((value, f"{value * 100:.4g}%") for value, _ in axis.ticks))


@dataclass
class Chart:
    """A chart whose methods take data coordinates, and clamp them to the axes.

    `draw_path` and `draw_text` take pixels. A `style` holds CSS classes from `style.css`.
    """

    title: str
    x_axis: ChartAxis
    y_axis: ChartAxis
    width: int = 320
    height: int = 200
    is_frameless: bool = False  # without axes and margins
    elements: list[SvgElement] = field(default_factory=list)
    occupied_areas: list[OccupiedArea] = field(default_factory=list)

    def __post_init__(self) -> None:
        # The edges of the plot area, in pixels.
        self.left = 1.0
        self.right = self.width - 1
        self.top = 1
        self.bottom = self.height - 1
        if not self.is_frameless:
            self._reserve_margins()
            self._draw_axes()

    def _reserve_margins(self) -> None:
        max_tick_length = max((len(text) for _, text in self.y_axis.ticks), default=0)
        self.left = 12 + max_tick_length * _TICK_CHARACTER_WIDTH
        self.right = self.width - 18
        self.top = 22 if self.y_axis.title else 4
        self.bottom = self.height - 3
        if self.x_axis.ticks:
            self.bottom -= _X_TICKS_HEIGHT
        if self.x_axis.title:
            self.bottom -= _X_TITLE_HEIGHT

    def _draw_axes(self) -> None:
        for y, text in self.y_axis.ticks:
            self.draw_line(self.x_axis.bounds, [y, y], "grid")
            self.draw_text(self.left - 5, self.to_pixel_y(y) + _BASELINE_OFFSET, text, "tick end")
        self.draw_line(self.x_axis.bounds, [self.y_axis.low] * 2, "axis")
        for x, text in self.x_axis.ticks:
            self.draw_path(f"M{self.to_pixel_x(x):.1f} {self.bottom}v3", "axis")
            self.draw_text(self.to_pixel_x(x), self.bottom + 13, text, "tick middle")
        centre_x = (self.left + self.right) / 2
        self.draw_text(centre_x, self.height - 4, self.x_axis.title, "name middle")
        self.draw_text(2, 12, self.y_axis.title, "name strong")

    def to_pixel_x(self, x: float) -> float:
        return float(np.interp(x, self.x_axis.bounds, (self.left, self.right)))

    def to_pixel_y(self, y: float) -> float:
        return float(np.interp(y, self.y_axis.bounds, (self.bottom, self.top)))

    def draw_path(self, path_data: str, style: str, tooltip: str = "") -> None:
        self.elements.append(SvgElement("path", style, {"d": path_data}, tooltip=tooltip))

    def draw_text(self, pixel_x: float, pixel_y: float, text: str, style: str) -> None:
        if text:
            attributes: SvgAttributes = {"x": round(pixel_x, 1), "y": round(pixel_y, 1)}
            self.elements.append(SvgElement("text", style, attributes, text))

    def draw_line(self, xs: Coordinates, ys: Coordinates, style: str, tooltip: str = "") -> None:
        if points := self._format_points(xs, ys):
            self.draw_path(f"M{points}", f"line {style}", tooltip)

    def draw_band(
        self, xs: Coordinates, lows: Coordinates, highs: Coordinates, style: str, tooltip: str = ""
    ) -> None:
        if points := self._format_points([*xs, *xs[::-1]], [*lows, *highs[::-1]]):
            self.draw_path(f"M{points}z", f"band {style}", tooltip)

    def draw_point(
        self, x: float, y: float, style: str, tooltip: str = "", radius: float = 3
    ) -> None:
        attributes: SvgAttributes = {
            "cx": round(self.to_pixel_x(x), 1),
            "cy": round(self.to_pixel_y(y), 1),
            "r": radius,
        }
        self.elements.append(SvgElement("circle", f"dot {style}", attributes, tooltip=tooltip))

    def draw_label(self, x: float, y: float, text: str, offset: float, style: str = "") -> None:
        """Draw `text` `offset` pixels below a point, or else at a free position nearby, if any."""
        half_width = len(text) * _LABEL_CHARACTER_WIDTH / 2
        point_x = min(max(self.to_pixel_x(x), self.left + half_width), self.width - half_width)
        point_y = self.to_pixel_y(y)
        direction = math.copysign(1, offset)
        positions = (
            (point_x, point_y + offset),
            (point_x - (half_width + 6), point_y - 3 * direction),
            (point_x + (half_width + 6), point_y - 3 * direction),
            (point_x, point_y - 16 * direction),
            (point_x, point_y + (abs(offset) + _LINE_HEIGHT) * direction),
        )
        for label_x, label_y in positions:
            area = OccupiedArea(label_x, label_y, half_width)
            if self._is_available(area):
                self.occupied_areas.append(area)
                self.draw_text(label_x, label_y + _BASELINE_OFFSET, text, f"label middle {style}")
                return

    def _is_available(self, area: OccupiedArea) -> bool:
        return (
            self.left - 1 < area.x - area.half_width
            and area.x + area.half_width < self.width + 1
            and self.top - 6 <= area.y <= self.bottom - 4
            and not any(map(area.has_overlap, self.occupied_areas))
        )

    def _format_points(self, xs: Coordinates, ys: Coordinates) -> str:
        """Format the points as pixels for an SVG path, omitting those without a finite y value."""
        is_finite = np.isfinite(ys)
        pixel_xs = np.interp(np.asarray(xs)[is_finite], self.x_axis.bounds, (self.left, self.right))
        pixel_ys = np.interp(np.asarray(ys)[is_finite], self.y_axis.bounds, (self.bottom, self.top))
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(pixel_xs, pixel_ys, strict=True))
