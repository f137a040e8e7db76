"""The bundled data sets match their descriptions."""

import runpy
from pathlib import Path

import pandas as pd
import pytest

from logitstat import datasets
from logitstat.errors import DataError

DATA_DIRECTORY = Path(__file__).parents[1] / "data"


def test_every_file_is_listed_and_credited():
    catalog = datasets.describe().set_index("name")
    assert set(catalog.index) == {path.stem for path in DATA_DIRECTORY.glob("*.csv")}
    credits = (DATA_DIRECTORY / "README.md").read_text(encoding="utf-8")
    for name, entry in catalog.iterrows():
        assert entry["outcome"] in datasets.load(name)
        assert f"`{name}.csv`" in credits


def test_simulation_script_reproduces_files():
    for name, frame in runpy.run_path(str(DATA_DIRECTORY / "simulate.py"))["simulate_datasets"]().items():
        assert frame.to_csv(index=False, lineterminator="\n") == (DATA_DIRECTORY / f"{name}.csv").read_text()


def test_unknown_name_suggests_closest_match():
    with pytest.raises(DataError, match="Did you mean 'loans'"):
        datasets.load("loan")


def test_loans_has_documented_distribution_from_any_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans = datasets.load("loans")
    assert loans["TF"].equals(loans["Rate"] <= 12)
    assert loans["FICO"].agg(["min", "max", "mean", "std"]).round().tolist() == [640, 830, 706, 35]
    assert loans["Amount"].agg(["min", "max"]).tolist() == [1000, 35000]
    assert loans["TF"].mean() == pytest.approx(0.4, abs=0.02)


def test_each_credit_year_has_one_unique_purpose():
    first, second = (set(datasets.load(f"credit_{year}")["purpose"]) for year in (2019, 2020))
    assert (first - second, second - first) == ({"wedding"}, {"medical"})


def test_study_has_clusters_missing_values_and_separation():
    study = datasets.load("study")
    assert study["clinic"].nunique() == 30
    assert list(study.columns[study.isna().any()]) == ["bmi", "smoking"]
    assert pd.crosstab(study["surgery"], study["complication"]).loc["robotic"].tolist() == [12, 0]


def test_ordered_outcomes_match_source_order():
    source = pytest.importorskip("statsmodels.datasets.anes96").load_pandas().data
    election = datasets.load("election")
    assert election["party"].cat.ordered
    assert election["party"].cat.codes.tolist() == source["PID"].tolist()
    assert (election["ideology"].cat.codes + 1).tolist() == source["selfLR"].tolist()


def test_each_traveler_chose_one_mode():
    assert (datasets.load("travel").groupby("traveller")["chosen"].sum() == 1).all()
