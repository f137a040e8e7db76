"""The Word and HTML reports of `save_report`."""

import html
import re

import docx
import pytest
from r_reference import DATA

import logitstat as ls


def read_report_text(directory, result, **options):
    result.save_report(directory / "report.html", resample_count=0, **options)
    return html.unescape(re.sub("<[^>]*>", "", (directory / "report.html").read_text("utf-8")))


@pytest.mark.parametrize(
    "fit_model",
    [
        lambda: ls.OLS("u ~ ns(x, df=2) + grp", DATA).fit(),
        lambda: ls.MNLogit("grp ~ x", DATA).fit(),
        lambda: ls.Logit("k ~ x", DATA, trials="n").fit(),
        lambda: ls.Logit("y ~ x + z", DATA).fit_penalized(0.01),
        lambda: ls.ConditionalLogit("y ~ x", DATA, groups="set").fit(),
    ],
)
def test_word_report_has_every_section(tmp_path, fit_model):
    fit_model().save_report(tmp_path / "report.docx", resample_count=0)
    document = docx.Document(tmp_path / "report.docx")
    headings = [paragraph.text for paragraph in document.paragraphs if paragraph.style.name == "Heading 2"]
    assert headings == ["Methods", "Sample", "Results", "Diagnostics", "Performance"]
    assert len(document.inline_shapes) > 0


def test_html_report_escapes_labels_and_omits_row_labels(tmp_path):
    data = DATA.assign(x=DATA.x.mask(DATA.index == DATA.y.idxmin(), 15)).rename(index="patient{}".format)
    result, path = ls.Logit("y ~ x", data).fit(), tmp_path / "report.html"
    assert "patient" in result.diagnose().as_text()
    result.save_report(path, data, labels={"x": "<script>"})
    text = path.read_text("utf-8")
    assert "patient" not in text
    assert "<script>" not in text
    assert "Decision curve on the validation data" in text
    with pytest.raises(ls.DataError):
        result.save_report(path, data[["y"]])
    assert path.read_text("utf-8") == text


def test_pooled_report_describes_observed_values(tmp_path):
    imputations = ls.impute_missing(
        DATA[["y", "x"]].assign(z=DATA.z.mask(DATA.index < 20)), imputation_count=3
    )
    ls.Logit("y ~ x + z", imputations).fit().save_report(tmp_path / "report.docx")
    document = docx.Document(tmp_path / "report.docx")
    assert "Missing values (z: 20) were handled by multiple imputation" in document.paragraphs[2].text
    rows = [[cell.text.replace("−", "-") for cell in row.cells] for row in document.tables[0].rows[1:]]
    assert rows == ls.describe_sample(imputations, by="y").grids[0].rows
    assert rows[-1][:2] == ["Missing", "20"]


def test_report_sample_counts_frequency_weights(tmp_path):
    def read_sample_cells(result):
        result.save_report(tmp_path / "report.docx", resample_count=0)
        return [
            cell.text for row in docx.Document(tmp_path / "report.docx").tables[0].rows for cell in row.cells
        ]

    weighted = ls.Logit("y ~ x + grp", DATA, freq_weights="n").fit()
    repeated = ls.Logit("y ~ x + grp", DATA.loc[DATA.index.repeat(DATA.n)]).fit()
    assert read_sample_cells(weighted) == read_sample_cells(repeated)


@pytest.mark.parametrize("measure", ["risk_ratio", "risk_difference"])
def test_sentences_use_the_measure_of_the_table(tmp_path, measure):
    result = ls.Logit("y ~ x + grp", DATA).fit()
    risk, baseline_risk = result.predict(DATA.assign(x=DATA.x + 1)).mean(), DATA.y.mean()
    expected_phrases = {
        "risk_ratio": f"{risk / baseline_risk:.2f} times the risk of y = 1 (standardized; 95% CI",
        "risk_difference": f"{100 * (risk - baseline_risk):+.1f} percentage points in the risk of y = 1",
    }
    text = read_report_text(tmp_path, result, measure=measure)
    assert expected_phrases[measure] in text
    assert "odds" not in text


@pytest.mark.parametrize(
    ("event", "expected"), [(1, "odds of death (95% CI"), (0, "odds of death (y = 0; OR")]
)
def test_label_replaces_only_the_event_of_an_indicator(tmp_path, event, expected):
    text = read_report_text(tmp_path, ls.Logit("y ~ x", DATA, event=event).fit(), labels={"y": "death"})
    assert f"probability of death (y = {event}) as a function" in text
    assert expected in text
    assert "Average marginal effects were obtained by standardization" in text


def test_diagnostics_have_labeled_findings_and_no_advice(tmp_path):
    result = ls.Logit("y ~ x + z", DATA.assign(y=(DATA.x.abs() + DATA.z / 2 > 0.7).astype(int))).fit()
    assert "rcs(x, 4)" in result.diagnose().as_text()
    text = read_report_text(tmp_path, result, labels={"x": "dose"})
    assert "Evidence of nonlinearity in dose." in text
    assert "rcs(" not in text


def test_separated_level_is_named_without_formula_syntax(tmp_path, load_case):
    with pytest.warns(ls.SeparationWarning):
        result = ls.Logit("y ~ x + C(grp)", load_case("all_events_level")).fit()
    text = read_report_text(tmp_path, result, labels={"grp": "region"})
    assert "No finite estimate exists for region: " in text
    assert "firth" not in text


def test_invalid_seed_raises_instead_of_omitting_validation(tmp_path):
    with pytest.raises(ls.DataError, match="seed must be an integer"):
        ls.Logit("y ~ x", DATA).fit().save_report(tmp_path / "report.html", seed=-1)


def test_penalized_table_uses_the_requested_measure(tmp_path):
    text = read_report_text(tmp_path, ls.Logit("y ~ x + z", DATA).fit_penalized(0.01), measure="risk_ratio")
    assert "Penalized RR" in text
