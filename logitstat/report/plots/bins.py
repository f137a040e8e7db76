"""The plot of a binned variable: the share of the rows and the event rate in each bin."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
lazy from matplotlib.axes import Axes

from logitstat.report.plots.style import (
    MARKERS,
    add_caption,
    add_legend_above,
    escape_label,
    get_next_color,
    import_matplotlib,
    resolve_axes,
)

BAR_GROUP_WIDTH = 0.8  # of the distance between bins
BAR_AXIS_FACTOR = 2.5  # keeps the bars below most of the event rates
RATE_AXIS_FACTOR = 1.1  # keeps the highest marker inside the axes
MARKER_MARGIN = 0.04  # above an event rate of 1
CHARACTER_WIDTH = 0.072  # inches, in a tick label
AXIS_LABEL_WIDTH = 1.6  # inches, for both vertical axes
LABEL_LINE_LENGTHS = (9, 20)  # characters; between these, a line is as long as the longest word
MAX_LABEL_LENGTH = 48  # characters of a list of levels


def draw_bins(ax: Axes | None, name: str, tables: Mapping[str, pd.DataFrame], caption: str) -> Axes:
    """Draw bin tables, by sample name. Their index identifies the bin."""
    labels = pd.concat([table["bin"] for table in tables.values()]).groupby(level=0).first()
    texts = [text if len(text) <= MAX_LABEL_LENGTH else f"{text[:MAX_LABEL_LENGTH]}..." for text in labels]
    label_width = int(np.clip(max(map(len, " ".join(texts).split())), *LABEL_LINE_LENGTHS))
    ax = resolve_axes(ax, (AXIS_LABEL_WIDTH + CHARACTER_WIDTH * label_width * len(labels), 3.6), True)
    share_ax, positions, width = ax.twinx(), np.arange(len(labels)), BAR_GROUP_WIDTH / len(tables)
    is_interval = labels.str.fullmatch(r"\[\S+, \S+\)").to_numpy()
    for index, (sample, table) in enumerate(tables.items()):
        table, color = table.reindex(labels.index), get_next_color(ax)
        offset = (index - (len(tables) - 1) / 2) * width
        share_ax.bar(positions + offset, table["share"], width, color=color, alpha=0.3, linewidth=0)
        rates = table["event_rate"].to_numpy()
        ax.plot(positions[is_interval], rates[is_interval], color=color)  # other bins have no order
        ax.plot(positions, rates, MARKERS[index], color=color, label=sample)
    ax.set_zorder(share_ax.get_zorder() + 1)
    ax.patch.set_visible(False)
    ax.set_ylim(0, min(RATE_AXIS_FACTOR * ax.get_ylim()[1], 1.0 + MARKER_MARGIN))
    max_share = max(table["share"].max() for table in tables.values())
    share_ax.set_ylim(0, min(BAR_AXIS_FACTOR * max_share, 1.0))
    for axes, label in ((ax, "Event rate (markers)"), (share_ax, "Share of rows (bars)")):
        axes.locator_params("y", steps=[1, 2, 5, 10])
        axes.yaxis.set_major_formatter(
            import_matplotlib("ticker").FuncFormatter(lambda value, _: f"{100 * value:g}%")
        )
        axes.set_ylabel(label)
    ax.set_xticks(positions, [escape_label(text, label_width) for text in texts], fontsize="small")
    ax.set_xlabel(escape_label(name))
    if len(tables) > 1:
        add_legend_above(ax)
    values = (
        f"{table['iv'].sum():.3f}" + (f" ({sample.lower()})" if len(tables) > 1 else "")
        for sample, table in tables.items()
        if table["woe"].notna().any()
    )
    add_caption(ax, caption, f"Information value: {', '.join(values)}.")
    return ax
