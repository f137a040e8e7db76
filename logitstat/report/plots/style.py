"""Axes, colors, legends and labels for all plots. The user's matplotlib style is read, never modified."""

import textwrap
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.typing import ColorType

from logitstat.errors import DataError
from logitstat.report.grid import escape_control_characters
from logitstat.report.writers.latex_text import escape_latex
from logitstat.utils.imports import import_optional
from logitstat.utils.typing import Array

# Okabe and Ito's colors without yellow, then Tol's. All are distinct under color vision deficiency.
PALETTE = "#0072B2 #D55E00 #009E73 #CC79A7 #E69F00 #56B4E9 #332288 #882255 #999933 #777777".split()  # noqa: SIM905
REFERENCE_LINE_STYLE: frozendict[str, Any] = frozendict(color="0.55", linewidth=0.9, linestyle="--", zorder=1)
LINE_STYLES = ("-", "--", "-.", ":")
MARKERS = "o^sDvPX"

MAX_COLOR_ONLY_LINES = 5  # more lines than this are hard to distinguish by color alone
MAX_INSET_LEGEND_LINES = 6  # a taller legend covers the data
MAX_LEGEND_COLUMN_LINES = 22  # the height of a default figure
MAX_WRAPPED_TICKS = 12  # more tick labels than this have no width to wrap in
CAPTION_CHARACTER_DENSITY = 145  # characters per inch of small type, times the font size in points
DENSITY_GRID_SIZE = 50  # cells along each axis; one cell is about the size of a marker
MAX_ISOLATED_CELL_POINTS = 3  # the points of a cell this sparse are outliers, and are all drawn


class AxisData(NamedTuple):
    """The data of one axis: numbers, or indices into `labels`."""

    name: str
    values: Array
    labels: Sequence[str] = ()


def import_matplotlib(submodule: str = "") -> ModuleType:
    return import_optional(f"matplotlib.{submodule}" if submodule else "matplotlib")


def resolve_axes(
    ax: Axes | None, min_size: tuple[float, float] | None = None, has_fixed_height: bool = False
) -> Axes:
    """Validate `ax`, or create axes on a figure of at least `min_size`, as (width, height) in inches."""
    if ax is None:
        width, height = import_matplotlib().rcParams["figure.figsize"]
        size = np.maximum((width, 0 if has_fixed_height else height), min_size or 0)
        return import_matplotlib("pyplot").subplots(figsize=size, layout="constrained")[1]
    if not isinstance(ax, import_matplotlib("axes").Axes):
        raise DataError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    return ax


def escape_label(label: object, width: int = 40) -> str:
    """Wrap `label` to `width` characters, and escape it for mathtext or for `text.usetex`."""
    lines = escape_control_characters(str(label)).split("\n")
    text = "\n".join(textwrap.fill(line, width, break_on_hyphens=False) for line in lines)
    text, settings = text.replace("\N{NO-BREAK SPACE}", " "), import_matplotlib().rcParams
    if settings["text.usetex"]:
        return escape_latex(text, newline="\n")
    if settings["text.parse_math"]:
        text = text.replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text  # legends omit labels that start with "_"


def get_next_color(ax: Axes) -> ColorType:
    """Advance the axes' color cycle. Matplotlib's default colors are replaced by `PALETTE`."""
    matplotlib = import_matplotlib()
    (line,) = ax.plot([], [])  # the only public way to advance the cycle
    line.remove()
    default_cycle = matplotlib.rcParamsDefault["axes.prop_cycle"]
    if matplotlib.rcParams["axes.prop_cycle"] != default_cycle:
        return line.get_color()
    replacements = dict(
        zip(map(matplotlib.colors.to_hex, default_cycle.by_key()["color"]), PALETTE, strict=False)
    )
    color = matplotlib.colors.to_hex(line.get_color())
    return replacements.get(color, color)


def get_line_styles(ax: Axes, line_count: int) -> list[dict[str, Any]]:
    """Return `plot` keywords that distinguish `line_count` lines."""
    styles: list[dict[str, Any]] = [{"color": get_next_color(ax)} for _ in range(line_count)]
    if line_count > MAX_COLOR_ONLY_LINES:
        for index, style in enumerate(styles):
            style["linestyle"] = LINE_STYLES[index // MAX_COLOR_ONLY_LINES % len(LINE_STYLES)]
    return styles


def add_legend(ax: Axes, location: Any = "best", title: str | None = None) -> None:
    """Add a legend of the labeled artists. It is outside the axes if it is tall, or `location` is None."""
    labels = ax.get_legend_handles_labels()[1]
    if not labels:
        return
    line_count = sum(label.count("\n") + 1 for label in labels)
    title = title and escape_label(title, 24)
    if location is not None and line_count <= MAX_INSET_LEGEND_LINES:
        ax.legend(loc=location, frameon=False, title=title)
        return
    ax.legend(
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        ncols=1 + line_count // MAX_LEGEND_COLUMN_LINES,
        title=title,
    )


def estimate_legend_width(labels: Sequence[str]) -> float:
    """Return the approximate width in inches of a legend outside the axes."""
    lines = [line for label in labels for line in label.split("\n")]
    if not lines:
        return 0.0
    return (1 + len(lines) // MAX_LEGEND_COLUMN_LINES) * (0.6 + 0.065 * max(map(len, lines)))


def add_legend_above(ax: Axes, *entries: Any, title: str | None = None) -> None:
    """Add a legend above the axes. `entries` are the handles and labels that `Axes.legend` takes."""
    position: dict[str, Any] = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "ncols": 3}
    ax.legend(*entries, frameon=False, fontsize="small", title=title, **position)


def set_tick_labels(ax: Axes, names: Sequence[object], max_characters: int = 40) -> None:
    """Label the x axis at 0, 1, ... The labels are rotated if their total width exceeds `max_characters`."""
    labels = [escape_label(name, 20 if len(names) <= MAX_WRAPPED_TICKS else 60) for name in names]
    total_width = len(labels) * _measure_label_width(labels)
    ax.set_xticks(range(len(labels)), labels, rotation=90 if total_width > max_characters else 0)


def _measure_label_width(labels: Sequence[str]) -> int:
    """Return the length of the longest line of any label."""
    return max((len(line) for label in labels for line in label.split("\n")), default=0)


def add_caption(ax: Axes, *sentences: str, inches: float | None = None) -> None:
    """Write the nonempty `sentences` under the x label, which leaves the title free for the user.

    The text is wrapped to a width of `inches`, and by default to that of the axes.
    """
    if not (text := " ".join(filter(None, sentences))):
        return
    inches = inches or ax.bbox.width / ax.figure.dpi
    width = max(int(CAPTION_CHARACTER_DENSITY * inches / import_matplotlib().rcParams["font.size"]), 20)
    text = escape_label(text.replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}"), width)
    position: dict[str, Any] = {"xycoords": ax.xaxis.label, "textcoords": "offset points"}
    ax.annotate(text, (0.5, 0), (0, -5), ha="center", va="top", fontsize="small", **position)


def thin_curve(x: Array, y: Array, max_points: int = 4000) -> Array:
    """Return the indices of at most `max_points` points along a curve, including its ends and jumps."""
    finite_indices = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(finite_indices) <= max_points:
        return finite_indices
    arc_length = np.cumsum(
        sum(np.abs(np.diff(_normalize_range(values[finite_indices]))) for values in (x, y))
    )
    starts = np.searchsorted(arc_length, np.linspace(0, arc_length[-1], max_points // 2 - 1))
    return finite_indices[np.unique(np.concatenate([[0], starts, starts + 1, [len(finite_indices) - 1]]))]


def thin_scatter(x: Array, y: Array, sample_size: int = 5000) -> Array:
    """Return the indices of a seeded sample of `sample_size` points, and of every isolated point."""
    finite_indices = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(finite_indices) <= sample_size:
        return finite_indices
    columns, rows = (
        (DENSITY_GRID_SIZE * _normalize_range(values[finite_indices]))
        .astype(np.intp)
        .clip(max=DENSITY_GRID_SIZE - 1)
        for values in (x, y)
    )
    cells = DENSITY_GRID_SIZE * columns + rows
    is_drawn = np.bincount(cells)[cells] <= MAX_ISOLATED_CELL_POINTS
    is_drawn[np.random.default_rng(0).choice(len(finite_indices), sample_size, replace=False)] = True
    # Add one point from each unsampled cell, so that small clusters remain visible.
    unsampled = np.flatnonzero(np.bincount(cells, is_drawn)[cells] == 0)
    is_drawn[unsampled[np.unique(cells[unsampled], return_index=True)[1]]] = True
    return finite_indices[is_drawn]


def _normalize_range(values: Array) -> Array:
    return (values - values.min()) / (np.ptp(values) or 1)
