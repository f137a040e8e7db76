"""Evaluation plots show the evaluation's values, its event and its notes, in the user's style."""

import numpy as np
import pandas as pd
import pytest

import logitstat as ls
from logitstat import evaluate
from logitstat.errors import DataError, LogitstatError
from logitstat.report.plots.style import PALETTE, thin_curve, thin_scatter

plt = pytest.importorskip("matplotlib.pyplot")

CURVE_NAMES = ["roc", "precision_recall", "gains", "calibration"]
LABELS = ["_under", "$5 to $10", r"<b> \$ 007"]


def build_binary_evaluation(row_count=300):
    rng = np.random.default_rng(0)
    p = rng.random(row_count)
    return evaluate(np.where(rng.random(row_count) < p, LABELS[1], LABELS[0]), p, event=LABELS[1])


def build_class_evaluation():
    p = np.random.default_rng(0).dirichlet([1, 1, 1], 60)
    return evaluate(LABELS * 20, pd.DataFrame(p, columns=LABELS))


@pytest.mark.parametrize("name", [*CURVE_NAMES, "ks", "thresholds", "confusion"])
def test_plot_draws_on_passed_axes_and_names_event(render_text, name):
    _, ax = plt.subplots()
    assert getattr(build_binary_evaluation().plot, name)(ax=ax) is ax
    assert ax.get_xlabel() in render_text(ax)
    assert f"Event: {LABELS[1]}" in render_text(ax)
    assert len(plt.get_fignums()) == 1


@pytest.mark.parametrize("name", [*CURVE_NAMES, "confusion"])
def test_class_labels_are_rendered_literally(render_text, name):
    text = render_text(getattr(build_class_evaluation().plot, name)())
    assert all(label in text for label in LABELS)


def test_thinned_roc_curve_preserves_area():
    evaluation = build_binary_evaluation(100_000)
    fpr, tpr = evaluation.plot.roc().lines[0].get_data()
    assert len(fpr) <= 4000
    assert np.trapezoid(tpr, fpr) == pytest.approx(evaluation.auc, abs=1e-4)


def test_ks_marker_length_equals_statistic():
    evaluation = build_binary_evaluation()
    assert np.ptp(evaluation.plot.ks().lines[-1].get_ydata()) == pytest.approx(evaluation.ks)


def test_palette_is_used_unless_user_sets_color_cycle():
    ax = build_binary_evaluation().plot.roc(label="first")
    build_binary_evaluation(50).plot.roc(ax, label="second")
    assert [line.get_color() for line in ax.get_legend().get_lines()] == list(PALETTE[:2])
    with plt.rc_context({"axes.prop_cycle": plt.cycler(color=["teal"])}):
        assert build_binary_evaluation().plot.roc().lines[0].get_color() == "teal"


def test_thinning_preserves_jumps_and_outliers():
    x = np.linspace(0, 1, 50_000)
    assert {0, 24_999, 25_000, 49_999} <= set(thin_curve(x, np.round(x)))
    y = np.random.default_rng(0).normal(size=len(x))
    y[123] = 40
    indices = thin_scatter(x, y)
    assert 123 in indices
    assert len(indices) < 6000


def test_undefined_plot_raises_without_creating_figure():
    with pytest.raises(DataError, match="no row is 1"):
        evaluate([0, 0], [0.1, 0.2]).plot.roc()
    with pytest.raises(LogitstatError, match="against_rest"):
        build_class_evaluation().plot.ks()
    with pytest.raises(LogitstatError, match="continuous"):
        ls.OLS("y ~ 1", {"y": [1, 2, 4]}).fit().evaluate().plot.calibration()
    with pytest.raises(DataError, match="one matplotlib Axes"):
        build_binary_evaluation().plot.roc(ax="left")
    assert not plt.get_fignums()


def test_overlaid_evaluations_share_one_caption_with_their_notes():
    train, test = ls.datasets.load("credit_2019"), ls.datasets.load("credit_2020")
    result = ls.Logit("default ~ score + purpose", train).fit()
    ax = result.evaluate().plot.roc(label="2019")
    result.evaluate(test, unseen="reference").plot.roc(ax, label="2020")
    (caption,) = (" ".join(text.get_text().split()) for text in ax.texts)
    assert caption.count("Event: default = yes.") == 1
    assert "2019: These statistics use the training rows" in caption
    assert f"2020: {(test['purpose'] == 'medical').sum()} rows had a level absent" in caption
