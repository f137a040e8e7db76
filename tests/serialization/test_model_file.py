"""Saved models are complete, exact and safe to load."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import logitstat as ls
from logitstat.serialization.model_file import compute_checksum

FIXTURE_PATHS = [
    Path(__file__).parents[1] / "saved" / name
    for name in ("version1/logit.json", "version2/scorecard.json", "version2/pooled_mixed.json")
]
VERSION_1_PATH = FIXTURE_PATHS[0]


def test_new_process_gives_identical_predictions(clean_data, tmp_path):
    result = ls.Logit(
        "y ~ cr(x, df=3) + poly(z, 2) + np.log1p(amt) + pd.cut(age, [0, 40, np.inf]) + grp", clean_data
    ).fit()
    result.save(tmp_path / "model.json")
    clean_data.to_pickle(tmp_path / "rows.pkl")
    script = "import logitstat, pandas; rows = pandas.read_pickle('rows.pkl')\n"
    script += "logitstat.load('model.json').predict(rows).to_pickle('p.pkl')"
    subprocess.run([sys.executable, "-W", "error", "-c", script], cwd=tmp_path, check=True)
    assert pd.read_pickle(tmp_path / "p.pkl").equals(result.predict(clean_data))


def test_file_size_is_independent_of_row_count(clean_data, tmp_path):
    for name, data in {"small": clean_data, "large": pd.concat([clean_data] * 50)}.items():
        ls.Logit("y ~ x + grp", data).fit().save(tmp_path / name)
    assert abs((tmp_path / "large").stat().st_size - (tmp_path / "small").stat().st_size) < 100


def test_separated_and_firth_fits_round_trip(load_case, tmp_path):
    data = load_case("all_events_level")
    with pytest.warns(ls.SeparationWarning):
        fits = [ls.Logit("y ~ x + grp", data).fit(method=method) for method in ("irls", "firth")]
    for result in fits:
        result.save(tmp_path / "model.json")
        json.loads((tmp_path / "model.json").read_text(), parse_constant=pytest.fail)  # strict JSON
        loaded = ls.load(tmp_path / "model.json")
        assert loaded.tidy().equals(result.tidy())
        assert loaded.odds_ratios(per="sd").equals(result.odds_ratios(per="sd"))
        assert (loaded.predict(data).tolist(), loaded.notes) == (result.predict(data).tolist(), result.notes)


def test_user_functions_are_restored_by_name(clean_data, tmp_path):
    def apply_softsign(values):
        return values / (1 + abs(values))

    result = ls.Logit("y ~ apply_softsign(x)", clean_data).fit()
    result.save(tmp_path / "model.json")
    with pytest.raises(ls.DataError, match="'apply_softsign': apply_softsign"):
        ls.load(tmp_path / "model.json")
    assert (
        ls.load(tmp_path / "model.json", {"apply_softsign": apply_softsign})
        .predict(clean_data)
        .equals(result.predict(clean_data))
    )
    with pytest.raises(ls.DataError, match="may not run"):
        ls.Logit("y ~ x.apply(lambda v: v * v)", clean_data).fit().save(tmp_path / "model.json")


def test_failed_save_preserves_the_existing_file(clean_data, tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError("No space left on device")

    path = tmp_path / "model.json"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        ls.Logit("y ~ x", clean_data).fit().save(path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def serialize_with_checksum(document):
    return json.dumps(document | {"sha256": compute_checksum(document["estimate"], document["version"])})


@pytest.mark.parametrize(
    ("corrupt_text", "message"),
    [
        (lambda text: text[:500], "truncated"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "newer"),
        (lambda text: text.replace("north", "south"), "edited"),
        (lambda text: "[1, 2]", "is not a model"),
        (lambda text: "[" * 100_000, "damaged"),
    ],
)
def test_damaged_file_raises(corrupt_text, message, tmp_path):
    (tmp_path / "model.json").write_text(corrupt_text(VERSION_1_PATH.read_text()))
    with pytest.raises(ls.DataError, match=message):
        ls.load(tmp_path / "model.json")


@pytest.mark.parametrize(
    "code",
    [
        "open('marker', 'w')",
        "__import__('os').mkdir('marker')",
        "Q('x').to_csv('marker')",
        "np.save('marker', Q('x'))",
        "Q('x').__class__",
        "Q('x').apply('to_csv', args=['marker'])",
        "I(np).save('marker', Q('x'))",
        "[v for v in Q('x')]",
        "Q('x') + 9 ** 9 ** 9",
    ],
)
def test_disallowed_expression_is_rejected(code, tmp_path):
    document = json.loads(VERSION_1_PATH.read_text())
    document["estimate"]["design"]["factors"][0][1]["code"] = code
    (tmp_path / "model.json").write_text(serialize_with_checksum(document))
    with pytest.raises(ls.DataError, match="may not run"):
        ls.load(tmp_path / "model.json")


@settings(max_examples=300)
@given(st.data())
def test_corrupted_file_raises_only_library_errors(tmp_path_factory, data):
    content = data.draw(st.sampled_from(FIXTURE_PATHS)).read_bytes()
    document = json.loads(content)
    if data.draw(st.booleans()):
        start = data.draw(st.integers(0, len(content)))
        content = (
            content[:start]
            + data.draw(st.binary(max_size=4))
            + content[start + data.draw(st.integers(0, 50)) :]
        )
    else:
        container, key = document, "estimate"
        while isinstance(container[key], dict | list) and container[key] and data.draw(st.integers(0, 9)):
            container = container[key]
            key = data.draw(
                st.sampled_from(list(container) if isinstance(container, dict) else range(len(container)))
            )
        container[key] = data.draw(st.sampled_from([None, -1, 10**30, 0.5, "", "Q(", [], {}, [[]], True]))
        content = serialize_with_checksum(document).encode()
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_bytes(content)
    try:
        outcome = ls.load(path)
    except ls.LogitstatError as error:
        outcome = error
    assert isinstance(outcome, ls.Results | ls.Scorecard | ls.DataError)


def test_failed_save_reports_the_output_path(clean_data, tmp_path):
    path = tmp_path / "missing" / "model.json"
    with pytest.raises(FileNotFoundError) as error_info:
        ls.Logit("y ~ x", clean_data).fit().save(path)
    assert error_info.value.filename == str(path)


def test_reformatted_file_loads(clean_data, tmp_path):
    """Tools such as jq sort keys, read every number as a double, and write 1.0 as 1."""

    def normalize_number(text):
        return int(float(text)) if float(text).is_integer() else float(text)

    data = clean_data.assign(dose=clean_data.w * 1.0, site=10**17 + clean_data.o)
    result, path = ls.Logit("y ~ x + C(dose) + C(site)", data).fit(), tmp_path / "model.json"
    result.save(path)
    document = json.loads(path.read_text(), parse_float=normalize_number, parse_int=normalize_number)
    path.write_text(json.dumps(document, indent=2, sort_keys=True))
    assert ls.load(path).predict(data).equals(result.predict(data))
    assert str(ls.load(path).summary()) == str(result.summary())
