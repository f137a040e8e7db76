"""Plots of an Evaluation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike
lazy from matplotlib.axes import Axes

from logitstat.errors import DataError
from logitstat.report.plots.style import (
    REFERENCE_LINE_STYLE,
    add_caption,
    add_legend,
    add_legend_above,
    escape_label,
    get_line_styles,
    get_next_color,
    resolve_axes,
    set_tick_labels,
    thin_curve,
)
from logitstat.report.plots.validation import (
    draw_decision_curve,
    draw_histogram,
    reserve_histogram_space,
    select_thresholds,
)
from logitstat.utils.formatting import format_fixed, format_weighted_count

UNIT_LIMITS = (-0.02, 1.02)  # the margin keeps a curve along 0 or 1 visible
MAX_INSET_LEGEND_CLASSES = 6  # with more, the legend is outside the axes and the figure is wider
MAX_ANNOTATED_CLASSES = 30  # with more, the counts of a confusion matrix are illegible
MIN_DARK_CELL_PROPORTION = 0.6  # black text is illegible on a darker cell of the "Blues" colormap

# The sentences of each caption artist, before wrapping and escaping.
_captions: WeakKeyDictionary[object, list[str]] = WeakKeyDictionary()


@dataclass(frozen=True, repr=False)
class EvaluationPlots:
    """The plots of an evaluation, available as `evaluation.plot`.

    Each draws on `ax`, or on a new figure, and returns the axes. The caption names the event, and has the
    evaluation's notes. With several classes, the curves show each class against the rest. `label` names
    the model in the legend, for drawing several models on the same axes.

    Examples
    --------
    >>> import logitstat as ls
    >>> from matplotlib.figure import Figure
    >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> evaluation.plot.roc(ax=Figure().subplots()).get_xlabel()
    'False-positive rate (1 − specificity)'
    """

    evaluation: Any  # its class is in a higher layer

    def roc(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Plot recall against the false-positive rate, over all thresholds.

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.plot.roc(ax=Figure().subplots()).get_ylabel()
        'True-positive rate (recall)'
        """
        self._require_measure("auc")
        ax = self._prepare_axes(
            ax, "False-positive rate (1 − specificity)", "True-positive rate (recall)", label
        )
        for evaluation, style in self._generate_curves(ax, label, "AUC", "auc"):
            table = evaluation.roc()
            _draw_curve(ax, table["fpr"], table["tpr"], **style)
        ax.plot([0, 1], [0, 1], **REFERENCE_LINE_STYLE)
        add_legend(ax, "lower right")
        return ax

    def precision_recall(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Plot precision against recall. With two classes, the dashed line is the base rate.

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.plot.precision_recall(ax=Figure().subplots()).get_ylabel()
        'Precision'
        """
        self._require_measure("auc")
        ax = self._prepare_axes(ax, "Recall", "Precision", label)
        for evaluation, style in self._generate_curves(ax, label, "Average precision", "average_precision"):
            table = evaluation.precision_recall()
            precision = np.r_[table["precision"].iloc[0], table["precision"]]
            _draw_curve(ax, np.r_[0, table["recall"]], precision, drawstyle="steps-pre", **style)
            if evaluation is self.evaluation:
                ax.axhline(evaluation.base_rate, **REFERENCE_LINE_STYLE)
        add_legend(ax)
        return ax

    def gains(self, ax: Axes | None = None, *, label: str | None = None) -> Axes:
        """Plot the cumulative share of events against that of rows, in descending order of probability.

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.plot.gains(ax=Figure().subplots()).get_ylabel()
        'Share of events'
        """
        self._require_measure("auc")
        order = "highest" if self._get_score_sign() > 0 else "lowest"
        x_label = f"Share of rows, {order} {self._get_score_name()} first"
        ax = self._prepare_axes(ax, x_label, "Share of events", label)
        for evaluation, style in self._generate_curves(ax, label):
            table = evaluation.gains(groups=None)
            _draw_curve(ax, np.r_[0, table["share"]], np.r_[0, table["gain"]], **style)
        ax.plot([0, 1], [0, 1], **REFERENCE_LINE_STYLE)
        add_legend(ax, "lower right")
        return ax

    def calibration(
        self, ax: Axes | None = None, *, groups: int = 10, label: str | None = None, smooth: bool = False
    ) -> Axes:
        """Plot observed against predicted event rates, by quantile group. Two classes have 95% intervals.

        With `smooth`, a spline replaces the line between the groups. Two classes then have its pointwise
        95% band, and the first model on the axes has a histogram of its predictions.

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.plot.calibration(ax=Figure().subplots()).get_ylabel()
        'Observed proportion'
        """
        self._require_measure("brier")
        is_first = ax is None or not getattr(ax, "lines", None)
        ax = self._prepare_axes(ax, "Predicted probability", "Observed proportion", label)
        for evaluation, style in self._generate_curves(ax, label):
            table, color = evaluation.calibration(groups), style["color"]
            if smooth:
                curve = evaluation.compute_calibration_curve()
                ax.plot(curve["predicted"], curve["observed"], **style)
                ax.plot(table["predicted"], table["observed"], "o", markersize=3.5, color=color)
            else:
                ax.plot(table["predicted"], table["observed"], marker="o", markersize=4, **style)
            if evaluation is self.evaluation and smooth:
                band = curve["ci_lower"], curve["ci_upper"]
                ax.fill_between(curve["predicted"], *band, color=color, alpha=0.18, linewidth=0)
            elif evaluation is self.evaluation:
                ax.vlines(table["predicted"], table["ci_lower"], table["ci_upper"], color, lw=1)
        ax.axline((0, 0), slope=1, **REFERENCE_LINE_STYLE)
        # The limits follow the data, since the rates of a rare event would fill only one corner.
        limits = np.multiply(UNIT_LIMITS, min(1.05 * max(ax.dataLim.max), 1) or 1)
        ax.set(xlim=limits, ylim=limits)
        if smooth and not hasattr(self.evaluation, "against_rest"):
            suffix = " with a 95% band" if curve["ci_lower"].notna().any() else ""
            self._add_sentences(ax, [f"Line: restricted cubic spline{suffix}. Points: quantile groups."])
            if is_first:
                draw_histogram(ax, self.evaluation.gains(groups=None))
        reserve_histogram_space(ax)
        add_legend(ax, "upper left")
        return ax

    def decision_curve(
        self,
        ax: Axes | None = None,
        *,
        thresholds: ArrayLike | None = None,
        population_event_rate: float | None = None,
        label: str | None = None,
    ) -> Axes:
        """Plot net benefit against the threshold, beside the strategies of treating all rows and none.

        The keywords are those of `compute_net_benefit`. By default, the thresholds span the predictions.

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.plot.decision_curve(ax=Figure().subplots()).get_ylabel()
        'Net benefit'
        """
        compute_table = partial(
            self.evaluation.compute_net_benefit, population_event_rate=population_event_rate
        )
        table = compute_table(thresholds)  # validates the arguments before a figure is created
        ax = self._prepare_axes(ax, "Threshold probability", "Net benefit", label)
        if thresholds is None:
            table = compute_table(select_thresholds(ax, self.evaluation.gains(groups=None)))
        event_rate = population_event_rate or self.evaluation.base_rate
        draw_decision_curve(ax, table.sort_values("threshold"), event_rate, label or "Model")
        return ax

    def ks(self, ax: Axes | None = None) -> Axes:
        """Plot each class's cumulative distribution of predicted probability, and their maximum distance.

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.plot.ks(ax=Figure().subplots()).get_xlabel()
        'Predicted probability'
        """
        self._require_measure("ks")
        table, is_probability = self.evaluation.roc(), hasattr(self.evaluation, "brier")
        x_label = "Predicted probability" if is_probability else "Score"
        ax = self._prepare_axes(ax, x_label, "Cumulative proportion of the class")
        thresholds, distributions = table["threshold"].to_numpy(), table[["fpr", "tpr"]].to_numpy().T
        bounds = np.array([0.0, 1.0])
        if not is_probability:
            finite_scores = thresholds[np.isfinite(thresholds)]
            bounds = np.array([finite_scores.min(), finite_scores.max()])
            ax.set_xlim(*bounds[0] + np.multiply(UNIT_LIMITS, np.ptp(bounds) or 1))
        thresholds, sign = thresholds.clip(*bounds), self._get_score_sign()
        distributions = 1 - distributions if sign > 0 else distributions
        for label, proportions in zip(self.evaluation.labels, distributions, strict=True):
            style = {"color": get_next_color(ax), "label": escape_label(label, 24)}
            x, y = np.r_[thresholds, bounds[int(sign < 0)]], np.r_[proportions, proportions[-1]]
            _draw_curve(ax, x, y, drawstyle="steps-post", **style)
        max_index = np.abs(distributions[0] - distributions[1]).argmax()
        marker_style: dict[str, Any] = {**REFERENCE_LINE_STYLE, "linewidth": 1.5}
        label = f"KS {format_fixed(self.evaluation.ks, 3)}"
        ax.plot([thresholds[max_index]] * 2, distributions[:, max_index], label=label, **marker_style)
        add_legend(ax)
        return ax

    def thresholds(self, ax: Axes | None = None) -> Axes:
        """Plot precision, recall, specificity, F1 and accuracy against the threshold.

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.plot.thresholds(ax=Figure().subplots()).get_xlabel()
        'Threshold'
        """
        table = self.evaluation.thresholds()
        ax = self._prepare_axes(ax, "Threshold", "Value")
        for name in table.columns.drop("threshold"):
            style = {"color": get_next_color(ax), "label": name.capitalize()}
            _draw_curve(ax, table["threshold"], table[name], drawstyle="steps-post", **style)
        ax.axvline(self.evaluation.threshold, **REFERENCE_LINE_STYLE)
        add_legend_above(ax)
        return ax

    def confusion(self, ax: Axes | None = None) -> Axes:
        """Plot the confusion matrix. Each cell is shaded by its proportion of the actual class.

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> evaluation = ls.evaluate([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> evaluation.plot.confusion(ax=Figure().subplots()).get_ylabel()
        'Actual'
        """
        counts, labels = self.evaluation.confusion.to_numpy(), self.evaluation.labels
        height = min(2.5 + 0.42 * len(labels), 16)
        ax = resolve_axes(ax, (height + 1, height))
        totals = counts.sum(axis=1, keepdims=True)
        proportions = counts / np.where(totals > 0, totals, 1)
        ax.imshow(proportions, cmap="Blues", vmin=0, vmax=1)
        if len(labels) <= MAX_ANNOTATED_CLASSES:
            font_size = "large" if len(labels) <= 4 else "x-small"
            for (row, column), proportion in np.ndenumerate(proportions):
                color = "white" if proportion > MIN_DARK_CELL_PROPORTION else "black"
                text = format_weighted_count(counts[row, column])
                ax.text(column, row, text, ha="center", va="center", color=color, fontsize=font_size)
        set_tick_labels(ax, labels)
        ax.set_yticks(range(len(labels)), [escape_label(label, 20) for label in labels])
        ax.set(xlabel="Predicted", ylabel="Actual")
        ax.grid(False)
        self._update_caption(ax, None)
        return ax

    def __repr__(self) -> str:
        return "Plots: roc, precision_recall, gains, calibration, decision_curve, ks, thresholds, confusion"

    def _get_score_sign(self) -> float:
        return 1.0 if getattr(self.evaluation, "higher_is_event", True) else -1.0

    def _get_score_name(self) -> str:
        return "probability" if hasattr(self.evaluation, "brier") else "score"

    def _require_measure(self, name: str) -> None:
        if np.isnan(getattr(self.evaluation, name)):
            raise DataError(f"The plot requires {name}, which is undefined: {self.evaluation.reasons[name]}.")

    def _prepare_axes(self, ax: Axes | None, x_label: str, y_label: str, label: str | None = None) -> Axes:
        class_count = len(self.evaluation.labels)
        has_outside_legend = class_count > MAX_INSET_LEGEND_CLASSES
        ax = resolve_axes(ax, (8.5 + 2.5 * (class_count // 13), 4.8) if has_outside_legend else None)
        ax.set(xlabel=escape_label(x_label, 80), ylabel=y_label, xlim=UNIT_LIMITS, ylim=UNIT_LIMITS)
        self._update_caption(ax, label)
        return ax

    def _update_caption(self, ax: Axes, label: str | None) -> None:
        """Add the event and the notes to the caption, which evaluations on the same axes share."""
        event = getattr(self.evaluation, "event_description", "")
        sentences = [f"Event: {event}."] if event else []
        sentences += [note if label is None else f"{label}: {note}" for note in self.evaluation.notes]
        self._add_sentences(ax, sentences)

    def _add_sentences(self, ax: Axes, sentences: list[str]) -> None:
        for text in list(ax.texts):
            if previous_sentences := _captions.get(text):
                sentences = [*previous_sentences, *sentences]
                text.remove()
        if sentences:
            add_caption(ax, *dict.fromkeys(sentences))
            _captions[ax.texts[-1]] = sentences

    def _generate_curves(
        self, ax: Axes, label: str | None, measure_title: str = "", measure_name: str = ""
    ) -> Iterator[tuple[Any, dict[str, Any]]]:
        """Yield each binary evaluation to draw, with the `plot` keywords of its line."""
        curves = [(None, self.evaluation)]
        if hasattr(self.evaluation, "against_rest"):
            row_counts = self.evaluation.confusion.sum(axis=1)
            curves = [(name, self.evaluation.against_rest(name)) for name in row_counts.index[row_counts > 0]]
        for (class_label, evaluation), style in zip(curves, get_line_styles(ax, len(curves)), strict=True):
            parts = [str(part) for part in (label, class_label) if part is not None]
            if measure_name:
                measure = f"{measure_title} {format_fixed(getattr(evaluation, measure_name), 3)}"
                parts.append(measure.replace(" ", "\N{NO-BREAK SPACE}"))
            yield evaluation, style | {"label": escape_label(", ".join(parts))}


def _draw_curve(ax: Axes, x: ArrayLike, y: ArrayLike, **style: Any) -> None:
    x, y = np.asarray(x), np.asarray(y)
    indices = thin_curve(x, y)
    ax.plot(x[indices], y[indices], **style)
