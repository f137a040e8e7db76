"""Harrell's optimism correction, against rms and against a loop over pandas frames."""

import warnings

import numpy as np
import pandas as pd
import pytest
from r_reference import DATA, assert_close, load_fixture

import logitstat as ls
from logitstat.model_selection import bootstrap_samples
from logitstat.model_selection.folds import KFold
from logitstat.solvers import continuation

RESAMPLE_COUNT = 4
APPROXIMATION_TOLERANCE = 5e-4  # absolute; resamples are fitted to about 1e-4 in the log-odds
RARE_LEVEL_DATA = DATA.assign(grp=DATA.grp.mask(DATA.index < 2, "abroad"))


def compute_optimism(fit_model, data, resamples, measures):
    differences = []
    for sample in resamples:
        result = fit_model(sample)
        training, test = (result.evaluate(rows, unseen="reference") for rows in (sample, data))
        differences.append([getattr(training, name) - getattr(test, name) for name in measures])
    return pd.DataFrame(differences, columns=measures).replace([np.inf, -np.inf], np.nan).mean()


def generate_resamples(data, unit=None, identifiers=()):
    """Draw rows or whole units. Each draw gets its own values of `identifiers`."""
    generator = np.random.default_rng(0)
    for _ in range(RESAMPLE_COUNT):
        if unit is None:
            yield data.iloc[generator.integers(len(data), size=len(data))].reset_index(drop=True)
            continue
        parts = [rows for _, rows in data.groupby(unit)]
        yield pd.concat(
            [
                parts[index].assign(**{name: 1000 * draw + parts[index][name] for name in identifiers})
                for draw, index in enumerate(generator.integers(len(parts), size=len(parts)))
            ],
            ignore_index=True,
        )


def assert_optimism(fit_model, data, resamples):
    result = fit_model(data)
    frame = result.validate_bootstrap(RESAMPLE_COUNT).drop("recalibration_intercept", errors="ignore")
    assert_close(frame.apparent, [getattr(result.evaluate(), name) for name in frame.index], 1e-5)
    expected = compute_optimism(fit_model, data, resamples, frame.index)
    np.testing.assert_allclose(frame.optimism, expected, atol=APPROXIMATION_TOLERANCE)
    assert_close(frame.corrected, frame.apparent - frame.optimism)


ROW_PROCEDURES = {
    "logit": lambda data: ls.Logit("y ~ x + z + grp", data).fit(),
    "probit with offset": lambda data: ls.Probit("y ~ x + z", data, offset="off").fit(),
    "log link": lambda data: ls.Binomial("y ~ x", data, link="log").fit(),
    "spline": lambda data: ls.Logit("y ~ ns(x, df=3) + z", data).fit(),
    "firth": lambda data: ls.Logit("y ~ x + grp", data).fit(method="firth"),
    "selection": lambda data: ls.Logit("y ~ x + z + age + amt + fico", data).select(),
    "ridge": lambda data: ls.Logit("y ~ x + z + age", data).fit_penalized(0.1, 0),
    "sampling weights": lambda data: ls.Logit("y ~ x + z", data, sampling_weights="sw").fit(),
    "multinomial": lambda data: ls.MNLogit("os ~ x + z", data).fit(),
    "ordinal": lambda data: ls.OrderedLogit("o ~ x + z", data).fit(),
    "counts": lambda data: ls.Poisson("k ~ x + z", data, offset="np.log(n)").fit(),
    "least squares": lambda data: ls.OLS("u ~ x + grp", data).fit(),
}


@pytest.mark.filterwarnings("ignore::logitstat.ResamplingWarning")
@pytest.mark.parametrize("name", ROW_PROCEDURES)
def test_optimism_equals_a_loop_over_resampled_rows(name):
    assert_optimism(ROW_PROCEDURES[name], DATA, generate_resamples(DATA))


@pytest.mark.filterwarnings("ignore::logitstat.ResamplingWarning", "ignore::logitstat.SeparationWarning")
def test_absent_and_separated_levels_equal_a_loop_over_resampled_rows():
    assert_optimism(ROW_PROCEDURES["logit"], RARE_LEVEL_DATA, generate_resamples(RARE_LEVEL_DATA))


@pytest.mark.parametrize("formula", ["k ~ x + z", "k ~ center(x) + z"])
def test_clusters_are_drawn_whole(formula):
    def fit_model(data):
        return ls.Logit(formula, data, trials="n", freq_weights="w", clusters="cl").fit()

    assert_optimism(fit_model, DATA, generate_resamples(DATA, "cl", ["cl"]))


@pytest.mark.parametrize(
    "fit_model",
    [
        lambda data: ls.Logit("y ~ x + z", data, clusters="cl").fit(method="gee"),
        lambda data: ls.Logit("y ~ x", data, clusters="cl").fit(
            method="gee", correlation="ar1", time="visit"
        ),
        lambda data: ls.Logit("y ~ x + (1 | cl)", data).fit(),
    ],
)
def test_a_cluster_drawn_twice_is_two_groups(fit_model):
    data = DATA.assign(visit=DATA.index % 10, y=DATA.y | (DATA.cl % 4 == 0) & (DATA.z < 1))
    assert_optimism(fit_model, data, generate_resamples(data, "cl", ["cl"]))


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ center(x) + z"])
@pytest.mark.parametrize("clusters", [None, "setcl"])
def test_a_matched_group_drawn_twice_is_two_groups(formula, clusters):
    def fit_model(data):
        return ls.ConditionalLogit(formula, data, groups="set", clusters=clusters).fit()

    assert_optimism(fit_model, DATA, generate_resamples(DATA, clusters or "set", ["set"]))


@pytest.mark.parametrize("formula", ["y ~ x + z", "y ~ center(x) + z"])
@pytest.mark.parametrize("clusters", [None, "cl"])
def test_strata_use_the_rescaling_bootstrap(formula, clusters):
    data = DATA.assign(stratum=np.digitize(DATA.cl, [2, 5, 12]), row=DATA.index)

    def generate_stratified_resamples():
        generator = np.random.default_rng(0)
        strata = [
            [rows for _, rows in part.groupby(clusters or "row")] for _, part in data.groupby("stratum")
        ]
        sizes = np.array([len(units) for units in strata])
        for _ in range(RESAMPLE_COUNT):
            indices = np.split(generator.integers(np.repeat(sizes, sizes - 1)), np.cumsum(sizes - 1)[:-1])
            parts = [
                pd.concat(units[index] for index in drawn).eval(f"sw = sw * {len(units) / len(drawn)}")
                for units, drawn in zip(strata, indices, strict=True)
            ]
            yield pd.concat(parts, ignore_index=True)

    def fit_model(rows):
        survey = ls.SurveyDesign("sw", *(("stratum", clusters) if rows is data else ()))
        return ls.Logit(formula, rows, survey=survey).fit()

    assert_optimism(fit_model, data, generate_stratified_resamples())


def test_tuning_keeps_the_copies_of_a_row_in_one_fold(monkeypatch):
    result = ls.Logit("y ~ row", DATA.assign(row=DATA.index)).fit_penalized(folds=2)
    generate_splits, shared_counts = KFold.generate_splits, []

    def record_splits(splitter, dataset):
        rows = dataset.frame.get_column("row").values
        assert len(set(rows)) < len(rows)
        for split in generate_splits(splitter, dataset):
            shared_counts.append(len(np.intersect1d(*(rows[part.row_indices] for part in split))))
            yield split

    monkeypatch.setattr(KFold, "generate_splits", record_splits)
    with warnings.catch_warnings(action="ignore", category=ls.ResamplingWarning):
        result.validate_bootstrap(1)
    assert shared_counts == [0, 0]


@pytest.mark.parametrize(
    "fit_model",
    [
        lambda *data, **weights: ls.Logit("y ~ x + grp", *data, **weights).fit(),
        lambda *data, **weights: ls.Logit("y ~ rcs(x, 3) + z + age", *data, **weights).select("bic"),
        lambda *data, **weights: ls.Logit("y ~ x + z", *data, **weights).fit_penalized(folds=2),
    ],
)
def test_frequency_weights_equal_repeated_rows(fit_model):
    weighted = fit_model(DATA, freq_weights="w").validate_bootstrap(2)
    repeated = fit_model(DATA.loc[DATA.index.repeat(DATA.w)]).validate_bootstrap(2)
    np.testing.assert_allclose(weighted, repeated, atol=1e-7)


def test_trials_equal_repeated_rows():
    rows = DATA.loc[DATA.index.repeat(DATA.n)]
    rows = rows.assign(y=rows.groupby(level=0).cumcount() >= rows.n - rows.k)
    aggregated = ls.Logit("k ~ x + z", DATA, trials="n").fit().validate_bootstrap(3)
    np.testing.assert_allclose(aggregated, ls.Logit("y ~ x + z", rows).fit().validate_bootstrap(3), atol=1e-7)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ center(x)"])
def test_large_frequency_weights_are_not_enumerated(formula):
    data = DATA.assign(w=DATA.w * bootstrap_samples.MAX_ENUMERATED_COPIES * 1000)
    frame = ls.Logit(formula, data, freq_weights="w").fit().validate_bootstrap(3)
    assert 0 < frame.optimism.abs().max() < 1e-4


def test_optimism_matches_rms():
    resample_count = 400
    frame = ls.Logit("y ~ x + z + grp + age + amt", DATA).fit().validate_bootstrap(resample_count)
    # The standard deviation of each measure's optimism between resamples.
    deviations = {"gini": 0.075, "brier": 0.013, "calibration_slope": 0.2, "recalibration_intercept": 0.15}
    for name, (apparent, optimism) in load_fixture("validation")["optimism"].items():
        assert frame.apparent[name] == pytest.approx(apparent, abs=1e-3)  # lrm ranks rounded probabilities
        assert frame.optimism[name] == pytest.approx(optimism, abs=3 * deviations[name] / resample_count**0.5)


def test_birth_weight_model_matches_rms(real_data):
    formula = "low ~ age + lwt + C(race) + smoke + ptl + ht + ui + ftv"
    frame = ls.Logit(formula, pd.read_csv(real_data / "birthwt.csv")).fit().validate_bootstrap(400)
    assert frame.apparent["auc"] == pytest.approx(0.746, abs=5e-4)
    assert frame.corrected["auc"] == pytest.approx(0.695, abs=0.006)
    assert frame.corrected["calibration_slope"] == pytest.approx(0.73, abs=0.03)


def test_approximate_refits_of_large_data_equal_exact_refits(monkeypatch):
    generator = np.random.default_rng(0)
    data = pd.DataFrame(generator.standard_t(4, (12_000, 3))).add_prefix("x")
    result = ls.Logit("y ~ .", data.assign(y=generator.binomial(1, ls.sigmoid(data.x0 - 2)))).fit()
    approximate = result.validate_bootstrap(3)
    monkeypatch.setattr(continuation, "MAX_RESAMPLING_TOLERANCE", 0.0)
    np.testing.assert_allclose(approximate, result.validate_bootstrap(3), atol=1e-4)


def test_severe_overfitting_adds_a_note():
    def has_note(formula):
        notes = ls.Logit(formula, DATA).fit().validate_bootstrap(10).attrs["notes"]
        return any("cross_validate()" in note for note in notes)

    assert has_note("y ~ C(fold) + C(setw) + C(w)")
    assert not has_note("y ~ x")


def test_seed_determines_the_result():
    result = ls.Logit("y ~ x", DATA).fit()
    assert result.validate_bootstrap(3).equals(result.validate_bootstrap(3, seed=0))
    assert not result.validate_bootstrap(3).equals(result.validate_bootstrap(3, seed=1))


def test_unusable_resamples_are_counted_in_a_warning():
    result = ls.Logit("y ~ x", {"y": [0, 0, 1, 0, 0], "x": [1, 2, 3, 4, 5]}).fit()
    with pytest.warns(ls.ResamplingWarning, match="of 20 resamples could not be fitted"):
        counts = result.validate_bootstrap(20).attrs["resample_counts"]
    assert counts["calibration_slope"] < counts["auc"] < 20


@pytest.mark.parametrize("keywords", [{"resample_count": 0}, {"resample_count": 2.5}, {"seed": -1}])
def test_invalid_arguments_raise(keywords):
    with pytest.raises(ls.DataError, match=f"{next(iter(keywords))} must be"):
        ls.Logit("y ~ x", DATA).fit().validate_bootstrap(**keywords)


def test_unsupported_fits_raise(tmp_path):
    ls.Logit("y ~ x", DATA).fit().save(tmp_path / "model.json")
    replicates = pd.DataFrame({f"r{index}": DATA.sw * (DATA.cl % 4 != index) * 4 / 3 for index in range(4)})
    survey = ls.SurveyDesign("sw", replicate_weights=list(replicates), replicate_method="jk1")
    for result, message in (
        (ls.load(tmp_path / "model.json"), "requires the training data"),
        (ls.Logit("y ~ x", DATA.join(replicates), survey=survey).fit(), "replicate weights"),
        (ls.Logit("y ~ I(x - x.mean())", DATA).fit(), "resampling the rows"),
    ):
        with pytest.raises(ls.LogitstatError, match=message):
            result.validate_bootstrap()
