"""The report of a scorecard, and the plot of its bins."""

import docx
import matplotlib.pyplot as plt
import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import logitstat as ls


def test_report_has_the_validation_figures(applicants, tmp_path):
    data = applicants.rename(columns={"age": "<b>age</b> $x$"}).assign(constant=1)
    train, test = data[:2000], data[2000:].replace({"region": {"west": "mars"}})
    scorecard = ls.fit_scorecard("bad ~ . - noise - income - dti", train)
    scorecard.save_report(tmp_path / "card.html", validation_data=test, grade_edges=[0.1, 0.3], folds=2)
    text = (tmp_path / "card.html").read_text()
    with pytest.warns(ls.UnseenValueWarning):
        gini = 2 * roc_auc_score(test.bad, scorecard.predict(test)) - 1
    unseen_count = (test.region == "mars").sum()
    for expected in (
        f"validation, {gini:.3f}",
        "Cross-validation",
        "Constant",
        "10.0% to 30.0%",
        f"region ({unseen_count} rows)",
    ):
        assert expected in text
    assert "<b>age" not in text


def test_report_of_a_loaded_scorecard_without_outcomes(applicants, tmp_path):
    ls.fit_scorecard("bad ~ region", applicants, population_event_rate=0.03).save(tmp_path / "card.json")
    ls.load(tmp_path / "card.json").save_report(tmp_path / "card.docx", applicants.drop(columns="bad"))
    text = " ".join(paragraph.text for paragraph in docx.Document(tmp_path / "card.docx").paragraphs)
    assert "only its stability is assessed" in text
    assert "There is no cross-validation" in text


def test_plot_shows_the_bin_table(applicants):
    result = ls.Logit("bad ~ encode_woe(dti)", applicants).fit()
    ax, table = result.plot.bins("dti"), result.get_bin_table("dti")
    assert [label.get_text().replace("\n", " ") for label in ax.get_xticklabels()] == table.bin.tolist()
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), table.event_rate)
    plt.close(ax.figure)
