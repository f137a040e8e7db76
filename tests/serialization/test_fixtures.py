"""The saved models of every released format version open, and give their recorded values."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from saved.write_fixtures import SAVED_DIRECTORY, USER_FUNCTIONS, build_data, tabulate_call

import logitstat as ls
from logitstat.estimation.registry import MODELS
from logitstat.formula.transforms import TRANSFORMS
from logitstat.serialization.model_file import FORMAT_VERSION
from logitstat.serialization.schema import RECORD_KEYS

VERSION_1_PATHS = sorted(SAVED_DIRECTORY.glob("version1/*.json"))
LATER_PATHS = sorted(SAVED_DIRECTORY.glob("version[2-9]/*.json"))
CURRENT_PATHS = sorted(SAVED_DIRECTORY.glob(f"version{FORMAT_VERSION}/*.json"))
DATA = build_data()
# Only very large data truncates a cone, and only the expression of a term has special values.
KEYS_WITHOUT_FIXTURE = {"is_truncated", "special_values"}


def parametrize_paths(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: f"{path.parent.name}-{path.stem}")


def read_json(path):
    return json.loads(path.read_text(encoding="utf-8"))


@parametrize_paths(VERSION_1_PATHS)
def test_version_1_model_predicts_as_recorded(path, clean_data):
    result, expected = ls.load(path), pd.read_csv(path.with_suffix(".csv"))
    np.testing.assert_allclose(pd.DataFrame(result.predict(clean_data[:20])), expected, rtol=1e-12)
    assert result.model.formula in str(result.summary())
    assert "associated with" in result.interpret(per="sd")
    if path.stem == "lasso":
        assert result.strength == result.cv.deviance.idxmin() in result.path.index
    if path.stem == "selected":
        assert result.steps.action.tolist() == ["start", "drop"]


@pytest.mark.filterwarnings("ignore::logitstat.PredictionRangeWarning", "ignore::logitstat.SeparationWarning")
@parametrize_paths(LATER_PATHS)
def test_model_predicts_and_summarizes_as_recorded(path):
    result, expected_by_call = ls.load(path, USER_FUNCTIONS), read_json(path.parent / "expected" / path.name)
    assert any("predict(" in call for call in expected_by_call)
    assert any("summary()" in call for call in expected_by_call)
    for call, expected in expected_by_call.items():
        actual = tabulate_call(result, call, DATA)
        for column, values in expected.items():  # a later release may add columns
            if any(isinstance(value, str) for value in values):
                assert actual[column] == values, (call, column)
            else:
                np.testing.assert_allclose(actual[column], values, 1e-9, 1e-12, err_msg=f"{call} {column}")


@parametrize_paths([*VERSION_1_PATHS, *LATER_PATHS])
def test_loaded_model_can_be_saved_again(path, tmp_path):
    result = ls.load(path, USER_FUNCTIONS)
    has_effects = bool((read_json(path)["estimate"].get("mixed") or {}).get("effects"))
    result.save(tmp_path / "model.json", **({"include_random_effects": True} if has_effects else {}))
    assert str(ls.load(tmp_path / "model.json", USER_FUNCTIONS)) == str(result)
    if path in CURRENT_PATHS:
        assert read_json(tmp_path / "model.json") == read_json(path)


def test_current_fixtures_cover_every_model_transform_and_key():
    assert {read_json(path)["estimate"]["model"] for path in CURRENT_PATHS} == set(MODELS)
    text = "".join(path.read_text(encoding="utf-8") for path in CURRENT_PATHS)
    assert set(TRANSFORMS) - set(re.findall(r"(\w+)\(", text)) == set()
    keys = {entry.partition("=")[0] for entries in RECORD_KEYS.values() for entry in entries.split()}
    assert keys - set(re.findall(r'"(\w+)": (?!null|\[\]|""|false)', text)) == KEYS_WITHOUT_FIXTURE
