"""Small ill-conditioned problems, checked against an independent linear program."""

import warnings
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linprog
from scipy.special import expit

import logitstat as ls


def generate_problem(seed):
    """Return a badly scaled frame, and the same design with unit scales for the reference."""
    rng = np.random.default_rng(seed)
    row_count, count = rng.integers(6, 50), rng.integers(1, 4)
    unscaled = (
        rng.normal(size=(row_count, count))
        if rng.random() < 0.6
        else rng.integers(-2, 3, (row_count, count)).astype(float)
    )
    if rng.random() < 0.2:
        unscaled[:, 0] = rng.standard_cauchy(row_count)
    if rng.random() < 0.2:
        unscaled[:, -1] *= rng.random(row_count) < 0.15
    distorted = unscaled.copy()
    if count > 1 and rng.random() < 0.3:  # near-collinear, in powers of two so that ties stay exact
        distorted[:, 1] = unscaled[:, 0] + unscaled[:, 1] * 2.0 ** -rng.integers(5, 17)
    units = 2.0 ** rng.integers(-27, 41, count)
    df = pd.DataFrame(distorted * units).add_prefix("x")
    df["g"] = rng.choice(list("abcd"), row_count, p=[0.5, 0.3, 0.15, 0.05])
    df["latent"] = unscaled @ rng.normal(size=count) * rng.choice([0.3, 1, 5]) + rng.logistic(size=row_count)
    df["w"] = rng.choice([1, 2, 5, 100], row_count)
    df["off"] = rng.normal(size=row_count) * rng.choice([1, 4])
    keywords = {
        name: column for name, column in (("freq_weights", "w"), ("offset", "off")) if rng.random() < 0.3
    }
    names = [f"x{j}" for j in range(count)]
    has_factor = rng.random() < 0.6 and df.g.nunique() > 1
    dummies = (
        pd.get_dummies(df.g, drop_first=True).to_numpy(float) if has_factor else np.empty((row_count, 0))
    )
    formula = "y ~ " + " + ".join(["g"] * has_factor + names)
    x = np.column_stack([np.ones(row_count), dummies, unscaled])
    return df, formula, keywords, x, dict(zip(names, units, strict=True))


def find_strict_constraints(constraints):
    """Return a mask of the rows of A that some d with A d >= 0 makes positive."""
    count, size = constraints.shape
    solution = linprog(
        np.append(np.zeros(size), -np.ones(count)),
        A_ub=np.hstack([-constraints, np.eye(count)]),
        b_ub=np.zeros(count),
        bounds=[(None, None)] * size + [(0, 1)] * count,
    )
    return solution.x[size:] > 0.5


def fit_without_warnings(model, *arguments, **keywords):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ls.SeparationWarning)
        warnings.simplefilter("ignore", ls.CollinearityWarning)
        return model(*arguments, **keywords).fit()


@pytest.mark.parametrize("seed", [17955, 21033], ids=["oscillating steps", "log-odds above 700"])
def test_overshooting_first_steps_recover(seed):
    df, formula, keywords, x, _ = generate_problem(seed)
    df["y"] = df.latent > df.latent.median()
    result = fit_without_warnings(ls.Logit, formula, df, **keywords)
    separated = find_strict_constraints(x * np.where(df.y, 1, -1)[:, None])
    assert np.isinf(result.fittedvalues).tolist() == separated.tolist()


def test_firth_is_invariant_to_near_collinearity():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        a, z = rng.normal(size=(2, 25))
        df = pd.DataFrame({"y": a + z + rng.logistic(size=25) > 0, "a": a, "z": z, "b": a + z / 512})
        collinear, independent = (ls.Logit(f"y ~ a + {name}", df).fit(method="firth") for name in "bz")
        assert collinear.params["b"] / 512 == pytest.approx(independent.params["z"], abs=1e-6), seed


@pytest.mark.parametrize("batch", range(3))
def test_separated_rows_and_score_equations_match_reference(batch):
    separation_flags = []
    for seed in range(105 * batch, 105 * (batch + 1)):
        df, formula, keywords, x, units = generate_problem(seed)
        df["y"] = df.latent > df.latent.median()
        if df.y.nunique() < 2:
            continue
        result = fit_without_warnings(ls.Logit, formula, df, **keywords)
        separated = find_strict_constraints(x * np.where(df.y, 1, -1)[:, None])
        separation_flags.append(separated.any())
        eta = result.fittedvalues.to_numpy()
        assert np.isinf(eta).tolist() == separated.tolist(), seed
        assert bool(result.separated) == separated.any() != result.converged, seed
        weights = df.w if "freq_weights" in keywords else 1
        score = x.T @ (weights * (df.y - expit(eta)))
        assert np.abs(score).max() < 1e-7 * np.abs(x).max() * np.max(weights), seed

        rescaled = df.assign(**{name: df[name] / unit * 3 for name, unit in units.items()})
        shuffled = rescaled.sample(frac=1, random_state=seed)
        rescaled_result = fit_without_warnings(ls.Logit, formula, shuffled, **keywords)
        assert rescaled_result.separated == result.separated, seed
        assert rescaled_result.aliased == result.aliased, seed
        assert rescaled_result.llf == pytest.approx(result.llf, rel=1e-8, abs=1e-8), seed
        scale = np.array([units.get(name, 3) / 3 for name in result.params.index])
        np.testing.assert_allclose(rescaled_result.bse, result.bse * scale, rtol=1e-5, err_msg=str(seed))
        np.testing.assert_array_equal(
            np.sign(rescaled_result.params)[result.separated], np.sign(result.params)[result.separated]
        )
    assert len(separation_flags) >= 100
    assert 0.2 < np.mean(separation_flags) < 0.8


@pytest.mark.parametrize("multiple", [3.0, 1 / 3])
def test_separation_by_small_column_difference_is_detected(multiple):
    separation_flags = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        shared, rare = rng.integers(-2, 3, (2, 30)).astype(float)
        rare[rng.integers(1, 5) :] = 0
        shared[rare != 0] *= seed % 2
        y = rng.logistic(size=30) + 3 * rare > 0
        df = pd.DataFrame({"y": y, "a": shared, "b": multiple * shared + rare * 2.0 ** -rng.integers(5, 20)})
        result = fit_without_warnings(ls.Logit, "y ~ a + b", df)
        x = np.column_stack([np.ones(30), shared, rare])
        separated = find_strict_constraints(x * np.where(y, 1, -1)[:, None])
        assert np.isinf(result.fittedvalues).tolist() == separated.tolist(), seed
        assert np.abs(x.T @ (y - result.predict())).max() < 2e-7, seed
        separation_flags.append(separated.any())
    assert 0.2 < np.mean(separation_flags) < 0.95


def test_signs_of_infinite_coefficients_match_linear_program():
    checked_count = 0
    for seed in range(5000, 5080):
        df, formula, keywords, x, units = generate_problem(seed)
        df["y"] = df.latent > df.latent.median()
        df[list(units)] = x[:, -len(units) :]
        result = fit_without_warnings(ls.Logit, formula, df, **keywords)
        if result.aliased or not result.separated:
            continue
        constraints = x * np.where(df.y, 1, -1)[:, None]
        for j, value in enumerate(result.params):
            can_decrease, can_increase = (
                linprog(sign * np.eye(x.shape[1])[j], -constraints, np.zeros(len(x)), bounds=(-1, 1)).fun
                < -1e-7
                for sign in (1, -1)
            )
            expected = {(True, True): "nan", (True, False): "-inf", (False, True): "inf"}.get(
                (can_decrease, can_increase), "finite"
            )
            assert ("finite" if np.isfinite(value) else str(value)) == expected, seed
            checked_count += 1
    assert checked_count > 100


def build_multinomial_constraints(x, y, groups):
    classes = np.eye(y.max() + 1)[:, 1:]
    return np.array(
        [
            np.kron(classes[observed] - other, row)
            for row, observed in zip(x, y, strict=True)
            for other in classes
        ]
    )


def build_ordinal_constraints(x, y, groups):
    cuts = np.eye(y.max())
    above = [
        np.append(-row[1:], cuts[observed]) for row, observed in zip(x, y, strict=True) if observed < y.max()
    ]
    return np.array(
        above
        + [np.append(row[1:], -cuts[observed - 1]) for row, observed in zip(x, y, strict=True) if observed]
    )


def build_conditional_constraints(x, y, groups):
    return np.array(
        [x[i] - x[j] for i, j in product(range(len(x)), repeat=2) if groups[i] == groups[j] and y[i] > y[j]]
    )


@pytest.mark.parametrize(
    ("model", "build_constraints", "class_count"),
    [
        (ls.MNLogit, build_multinomial_constraints, 3),
        (ls.OrderedLogit, build_ordinal_constraints, 4),
        (ls.ConditionalLogit, build_conditional_constraints, 2),
    ],
)
def test_separation_in_other_families_matches_linear_program(model, build_constraints, class_count):
    separation_flags = []
    for seed in range(3000, 3040):
        df, formula, keywords, x, _ = generate_problem(seed)
        df["y"], df["set"] = pd.qcut(df.latent, class_count, labels=False), df.index // 5
        if model is ls.ConditionalLogit:
            keywords = {"groups": "set", "offset": keywords.get("offset")}
        rows = build_constraints(x, df.y.to_numpy(), df.set.to_numpy())
        if len(rows):
            result = fit_without_warnings(model, formula, df, **keywords)
            separation_flags.append(find_strict_constraints(rows).any())
            assert bool(result.separated) == separation_flags[-1], seed
            reversed_result = fit_without_warnings(model, formula, df[::-1], **keywords)
            assert reversed_result.llf == pytest.approx(result.llf, rel=1e-8, abs=1e-8), seed
    assert 0.05 < np.mean(separation_flags) < 0.95
