"""Every example in the README and the manual runs, and the README shows real output."""

import re
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import logitstat as ls

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def extract_code_blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page, "python")], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    with warnings.catch_warnings():
        for code in extract_code_blocks(page, "python"):
            exec(compile(code, page.name, "exec"), namespace)
            plt.close("all")
    if page.name == "README.md":
        printed, documented = " ".join(capsys.readouterr().out.split()), extract_code_blocks(page, "text")
        assert [" ".join(text.split()) in printed for text in documented] == [True, True]


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_api_reference_lists_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    documented_names = re.findall(r"^::: logitstat\.(\w+)", reference, re.MULTILINE)
    assert set(ls.__all__) - set(documented_names) == set()


def test_index_and_readme_link_to_every_page():
    page_names = {page.name for page in PAGES} - {"README.md", "index.md", "api.md"}
    for page in (ROOT / "README.md", ROOT / "docs" / "index.md"):
        text = page.read_text(encoding="utf-8")
        assert [name for name in page_names if f"{name})" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_has_no_escaped_pipes(page):
    # MkDocs prints the backslash inside a code span. <code>a &#124; b</code> also renders on GitHub.
    assert "\\|" not in page.read_text(encoding="utf-8")
