"""The plots of a result, checked against the values that the result reports."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import logitstat as ls
from logitstat.report.plots.style import PALETTE

plt = pytest.importorskip("matplotlib.pyplot")

PLOT_NAMES = [
    "forest",
    "odds_ratios",
    "effect",
    "regions",
    "residuals",
    "qq",
    "influence",
    "pairs",
    "path",
    "cv",
]


@pytest.fixture(scope="module")
def loans_result():
    return ls.Logit("TF ~ FICO + Amount + Term", ls.datasets.load("loans")).fit()


def make_data():
    rng = np.random.default_rng(1)
    data = pd.DataFrame(rng.normal(size=(400, 3)), columns=["x", "z", "o"])
    data["n"], data["w"] = rng.integers(1, 30, (2, 400))
    data["k"] = rng.binomial(data["n"], ls.sigmoid(data["x"] + data["o"]))
    return data.assign(y=data["k"] > data["n"] / 2)


def fit_array_model():
    data = make_data()
    return ls.Logit(data["y"], np.column_stack([np.ones(400), data[["x", "z"]]]), offset=data["o"]).fit()


MODELS = {
    "logit": (lambda: ls.Logit("y ~ x * z", make_data()).fit(), "path cv"),
    "firth": (lambda: ls.Logit("y ~ x + z", make_data()).fit("firth"), "path cv"),
    "arrays": (fit_array_model, "path cv"),
    "trials": (lambda: ls.Logit("k ~ x + z", make_data(), trials="n", offset="o").fit(), "path cv"),
    "sampled": (lambda: ls.Logit("y ~ x + z", make_data(), sampling_weights="w").fit(), "path cv"),
    "lasso": (lambda: ls.Logit("y ~ x + z", make_data()).fit_penalized(folds=3), "influence"),
    "ridge": (
        lambda: ls.OLS("k ~ x + z", make_data()).fit_penalized(0.1, 0),
        "odds_ratios regions influence cv",
    ),
    "ols": (lambda: ls.OLS("k ~ x + z", make_data(), freq_weights="w").fit(), "odds_ratios regions path cv"),
    "classes": (
        lambda: ls.MNLogit("species ~ body_mass_g + sex", ls.datasets.load("penguins")).fit(),
        "influence path cv",
    ),
    "ordered": (
        lambda: ls.OrderedLogit("party ~ age + income", ls.datasets.load("election")).fit(),
        "influence path cv",
    ),
    "matched": (
        lambda: ls.ConditionalLogit(
            "chosen ~ cost + wait", ls.datasets.load("travel"), groups="traveller"
        ).fit(),
        "effect regions qq influence path cv",
    ),
    "probit": (lambda: ls.Probit("y ~ x + z", make_data()).fit(), "odds_ratios path cv"),
    "identity": (lambda: ls.Binomial("y ~ x + z", make_data(), link="identity").fit(), "odds_ratios path cv"),
    "poisson": (lambda: ls.Poisson("k ~ x + z", make_data()).fit(), "odds_ratios regions path cv"),
    "poisson_binary": (lambda: ls.Poisson("y ~ x + z", make_data()).fit(), "odds_ratios path cv"),
    "null": (lambda: ls.Logit("y ~ 1", make_data()).fit(), "forest odds_ratios effect regions pairs path cv"),
}


@pytest.mark.parametrize("model", MODELS)
def test_each_plot_draws_on_ax_or_raises_data_error(model):
    fit, unsupported_plots = MODELS[model]
    result = fit()
    for name in PLOT_NAMES:
        if name in unsupported_plots.split():
            with pytest.raises(ls.DataError):
                getattr(result.plot, name)()
            assert not plt.get_fignums()
            continue
        figure, ax = plt.subplots()
        assert getattr(result.plot, name)(ax=ax) is ax
        assert ax.has_data() or ax.child_axes
        assert len(plt.get_fignums()) == 1
        plt.close(figure)


def test_loaded_model_supports_only_plots_without_training_data(tmp_path):
    ls.Logit("y ~ x + z", make_data()).fit_penalized(folds=3).save(tmp_path / "model.json")
    plot = ls.load(tmp_path / "model.json").plot
    assert all(draw().has_data() for draw in (plot.odds_ratios, plot.path, plot.cv))
    for name in ("effect", "regions", "residuals", "qq", "pairs"):
        with pytest.raises(ls.DataError, match="requires the training data"):
            getattr(plot, name)()


def test_forest_draws_ratios_and_intervals(render_text, loans_result):
    per = {"FICO": 10, "Amount": 1000}
    ax, table = (
        loans_result.plot.odds_ratios(per, alpha=0.1),
        loans_result.odds_ratios(per, alpha=0.1).iloc[[1, 2, 0]],
    )
    assert ax.get_xscale() == "log"
    np.testing.assert_allclose(ax.lines[0].get_xdata(), table["odds_ratio"])
    limits = np.array(ax.collections[0].get_segments())[:, :, 0]
    np.testing.assert_allclose(limits, table[["ci_lower", "ci_upper"]])
    assert "FICO, per 10" in render_text(ax)
    assert "(90% CI)" in render_text(ax)


def test_forest_explains_separated_estimates(render_text):
    with pytest.warns((ls.SeparationWarning, ls.CollinearityWarning)):
        result = ls.Logit("complication ~ surgery + age + I(2 * age)", ls.datasets.load("study")).fit()
    text = render_text(result.plot.odds_ratios()).replace("\n", " ")
    assert "An estimate of 0 or inf results from separation" in text


def test_effect_curve_matches_predictions_at_fixed_values(render_text, loans_result):
    ax = loans_result.plot.effect("FICO", by="Term", at={"Amount": 5000})
    assert "Held at Amount = 5000." in render_text(ax)
    for line, band, term in zip(ax.lines, ax.collections, ["36 months", "60 months"], strict=True):
        expected = loans_result.predict_interval({"FICO": line.get_xdata(), "Amount": 5000, "Term": term})
        assert line.get_label() == term
        np.testing.assert_allclose(line.get_ydata(), expected["predicted"])
        assert np.isin(expected["ci_upper"].round(10), band.get_paths()[0].vertices[:, 1].round(10)).all()


def test_effects_by_class_and_group_keep_their_labels():
    result = ls.MNLogit("species ~ body_mass_g + sex", ls.datasets.load("penguins")).fit()
    lines = result.plot.effect("body_mass_g", by="sex").lines
    assert len(lines) == 6
    for line in lines:
        species, sex = line.get_label().split(", ")
        expected = result.predict({"body_mass_g": line.get_xdata(), "sex": sex})[species]
        np.testing.assert_allclose(line.get_ydata(), expected)


def test_factor_effect_under_frequency_weights_matches_repeated_rows():
    data = make_data().assign(g=lambda d: d["n"] % 3)
    weighted = ls.Logit("y ~ C(g) + x", data, freq_weights="w", reference={"g": 2}).fit().plot.effect("g")
    repeated = ls.Logit("y ~ C(g) + x", data.loc[data.index.repeat(data["w"])]).fit().plot.effect("g")
    assert [label.get_text() for label in weighted.get_xticklabels()] == ["0", "1", "2"]
    np.testing.assert_allclose(weighted.lines[0].get_ydata(), repeated.lines[0].get_ydata())


def test_region_boundary_is_at_threshold(loans_result):
    ax = loans_result.plot.regions("FICO", "Amount", threshold=0.67, at={"Term": "60 months"})
    boundary = next(contour for contour in ax.collections if not contour.filled).get_paths()[0].vertices
    probabilities = loans_result.predict(
        {"FICO": boundary[:, 0], "Amount": boundary[:, 1], "Term": "60 months"}
    )
    np.testing.assert_allclose(probabilities, 0.67, atol=1e-3)
    point_counts = {line.get_label(): len(line.get_xdata()) for line in ax.lines}
    assert point_counts == {
        str(label): n for label, n in ls.datasets.load("loans")["TF"].value_counts().items()
    }


def test_binned_residuals_are_means_of_equal_bins():
    result = ls.Logit("y ~ x + z", make_data()).fit()
    order = np.argsort(result.predict().to_numpy())
    expected = result.resid_response.to_numpy()[order].reshape(4, -1).mean(axis=1)
    np.testing.assert_allclose(result.plot.residuals(bins=4).lines[0].get_ydata(), expected)


def test_quantile_residuals_are_normal_only_under_the_correct_model():
    correct, misspecified = (
        ls.Logit("k ~ x", make_data(), trials="n", offset=o).fit().plot.qq() for o in ("o", None)
    )
    assert np.std(correct.lines[0].get_ydata()) == pytest.approx(1, abs=0.1)
    assert np.std(misspecified.lines[0].get_ydata()) > 1.5


def test_influence_labels_the_largest_distances():
    result = ls.OLS("invest ~ value + capital", ls.datasets.load("investment")).fit()
    labels = {text.get_text() for text in result.plot.influence(named=2).texts[:-1]}
    assert labels == set(result.influence()["cooks_d"].nlargest(2).index.astype(str))


def test_pairs_creates_or_fills_square_grid(loans_result):
    assert loans_result.plot.pairs().shape == (3, 3)
    grid = plt.subplots(2, 2, sharex="col")[1]
    assert loans_result.plot.pairs(["Amount", "FICO"], ax=grid) is grid
    assert (grid[1, 0].get_xlabel(), grid[1, 0].get_ylabel()) == ("Amount", "FICO")
    with pytest.raises(ls.DataError, match="3 by 3"):
        loans_result.plot.pairs(ax=grid)


def test_path_is_standardized_and_marks_selected_strength():
    result = ls.Logit("y ~ x + z", make_data()).fit_penalized(folds=3)
    path, cv = result.plot.path(), result.plot.cv()
    np.testing.assert_allclose(path.lines[0].get_ydata(), result.path["x"] * make_data()["x"].std())
    np.testing.assert_allclose(cv.lines[0].get_ydata(), result.cv["deviance"])
    assert path.lines[-1].get_xdata()[0] == cv.lines[-1].get_xdata()[0] == result.strength


@pytest.mark.parametrize(
    ("draw_plot", "message"),
    [
        (lambda plot: plot.effect("fico"), "Did you mean 'FICO'.*'Amount', 'Term'"),
        (lambda plot: plot.effect("FICO", by="term"), "Did you mean 'Term'"),
        (lambda plot: plot.effect("FICO", at={"Rate": 1}), "Choose from 'Amount', 'Term'"),
        (lambda plot: plot.effect("FICO", at={"Term": "12"}), "'36 months', '60 months'"),
        (lambda plot: plot.effect("FICO", at={"FICO": 700}), "varies in this plot"),
        (lambda plot: plot.effect("FICO", at={"Amount": [1, 2]}), "by='Amount'"),
        (lambda plot: plot.effect("FICO", at={"Amount": "text"}), "must be numbers"),
        (lambda plot: plot.effect("FICO", reference=700), "requires scale='ratio'"),
        (lambda plot: plot.effect("FICO", scale="difference"), "Use scale='ratio'"),
        (lambda plot: plot.effect("FICO", scale="ratio", reference=[1, 2]), "one value"),
        (lambda plot: plot.regions("FICO", "FICO"), "different"),
        (lambda plot: plot.regions(threshold=67), "between 0 and 1"),
        (lambda plot: plot.residuals(bins=0), "1 or more"),
        (lambda plot: plot.qq(ax="left"), "matplotlib Axes"),
    ],
)
def test_invalid_arguments_are_named(loans_result, draw_plot, message):
    with pytest.raises(ls.DataError, match=message):
        draw_plot(loans_result.plot)


@pytest.mark.parametrize("name", ["forest", "odds_ratios", "effect", "regions", "pairs"])
def test_labels_are_not_parsed_as_mathtext(render_text, name):
    data = make_data()
    frame = pd.DataFrame({"_$x$": data["x"], "g": np.where(data["z"] > 0, "$5 to $9", "$1"), "y": data["y"]})
    draw = getattr(ls.Logit("y ~ .", frame).fit().plot, name)
    text = render_text(draw(by="g") if name == "effect" else draw())
    assert "_$x$" in text
    assert "$5 to $9" in text


def test_user_style_is_applied_and_not_modified(loans_result):
    original_settings = dict(plt.rcParams)
    assert loans_result.plot.effect().lines[0].get_color() == PALETTE[0]
    assert dict(plt.rcParams) == original_settings
    with plt.rc_context({"axes.prop_cycle": plt.cycler(color=["navy", "gold"])}):
        assert [line.get_color() for line in loans_result.plot.effect(by="Term").lines] == ["navy", "gold"]


def test_many_rows_are_thinned():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(60_000, 3)), columns=["y", "a", "b"])
    logit, linear = ls.Logit("I(y > 0) ~ a + b", data).fit().plot, ls.OLS("y ~ a + b", data).fit().plot
    for draw in (logit.regions, logit.qq, linear.residuals):
        assert 1000 < sum(len(line.get_xdata()) for line in draw().lines) < 8000


def test_matplotlib_is_imported_on_first_use():
    code = (
        "import sys, logitstat as ls; sys.modules['matplotlib'] = None\n"
        "ls.Logit('TF ~ FICO', ls.datasets.load('loans')).fit().plot.effect()"
    )
    assert (
        "pip install matplotlib"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_forest_compares_quartiles_of_a_spline():
    ax = ls.Logit("y ~ ns(x, df=3) + z", make_data()).fit().plot.odds_ratios()
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert (labels[0], labels[1], labels[3]) == ("x", "0 vs -0.6", "z, per unit")


@pytest.mark.parametrize("link", ["probit", "identity"])
def test_forest_without_ratios_has_linear_axis_in_percentage_points(link):
    result = ls.Binomial("y ~ z + w", make_data(), link=link).fit()
    ax = result.plot.forest()
    assert ax.get_xscale() == "linear"
    assert "percentage" in ax.get_xlabel()
    np.testing.assert_allclose(ax.lines[0].get_xdata(), 100 * result.marginal_effects()["estimate"])


def test_ratio_curve_matches_contrasts_against_reference(render_text):
    data = make_data()
    result = ls.Logit("y ~ rcs(w, 4) * z + x", data).fit()
    ax = result.plot.effect("w", at={"z": 1}, scale="ratio", reference=12.5)
    band, rug = ax.collections
    x, ratios = ax.lines[0].get_data()
    expected = pd.concat([result.contrast({"w": value}, {"w": 12.5}, at={"z": 1}) for value in x])
    np.testing.assert_allclose(ratios, expected.odds_ratio)
    assert np.isin(expected.ci_upper.round(8), band.get_paths()[0].vertices[:, 1].round(8)).all()
    assert {segment[0, 0] for segment in rug.get_segments()} == set(data.w)
    assert (ax.get_yscale(), ax.get_ylabel()) == ("log", "Odds ratio for y = True")
    assert "Reference: w = 12.5." in render_text(ax)


def test_ratio_curves_follow_classes_and_groups():
    result = ls.MNLogit("species ~ body_mass_g * sex", ls.datasets.load("penguins")).fit()
    for line in result.plot.effect("body_mass_g", by="sex", scale="ratio", reference=4000).lines[:-1]:
        species, sex = line.get_label().split(", ")
        slope = result.params[species].filter(like="body_mass_g") @ [1, sex == "male"]
        np.testing.assert_allclose(np.log(line.get_ydata()), slope * (line.get_xdata() - 4000), atol=1e-9)


def test_conditional_model_has_ratio_curve():
    result = MODELS["matched"][0]()
    x, ratios = result.plot.effect("cost", scale="ratio", reference=100).lines[0].get_data()
    np.testing.assert_allclose(ratios, np.exp(result.params["cost"] * (x - 100)))


def test_poisson_residual_plots_show_overdispersion():
    data = make_data()
    data["count"] = np.random.default_rng(2).poisson(np.exp(1 + data.x / 2 + data.o))
    correct, misspecified = (ls.Poisson("count ~ x", data, offset=offset).fit() for offset in ("o", None))
    assert np.std(correct.plot.qq().lines[0].get_ydata()) == pytest.approx(1, abs=0.1)
    assert np.std(misspecified.plot.qq().lines[0].get_ydata()) > 1.5
    means, residuals = correct.plot.residuals().lines[0].get_data()
    np.testing.assert_allclose(residuals, (data["count"] - means) / np.sqrt(means))


@pytest.mark.parametrize("name", ["odds_ratios", "effect", "regions", "residuals", "qq", "influence"])
def test_plot_names_event_and_repeats_inference_notes(render_text, name):
    data = make_data().assign(site=np.arange(400) % 8)
    text = render_text(getattr(ls.Logit("y ~ x + z", data, clusters="site").fit().plot, name)())
    assert "y = True" in text
    assert ("only 8 clusters" in text) == (name in ("odds_ratios", "effect", "regions"))


@pytest.mark.skipif(not all(map(shutil.which, ["latex", "pdftotext"])), reason="requires LaTeX and pdftotext")
def test_labels_are_complete_under_usetex(tmp_path):
    result = ls.Logit("y ~ .", make_data()[["y", "x"]].rename(columns={"x": "R&D %_of sales"})).fit()
    with plt.rc_context({"text.usetex": True}):
        result.plot.odds_ratios().figure.savefig(tmp_path / "plot.pdf")
    text = subprocess.check_output(["pdftotext", tmp_path / "plot.pdf", "-"], text=True)
    assert all(part in text for part in ("R&D %", "of sales", "95% CI"))
