"""The quickstart and the notebooks run without errors or warnings."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

NOTEBOOK_DIRECTORY = Path(__file__).parents[2] / "notebooks"
parametrize_notebooks = pytest.mark.parametrize(
    "path", sorted(NOTEBOOK_DIRECTORY.glob("*.ipynb")), ids=lambda path: path.stem
)


def test_quickstart_runs_without_extras_or_warnings(tmp_path):
    code = (
        "import runpy, sys\n"
        "sys.modules.update(dict.fromkeys(['matplotlib', 'sklearn', 'dask', 'docx', 'polars']))\n"
        "runpy.run_path(sys.argv[1])"
    )
    command = [sys.executable, "-X", "utf8", "-W", "error", "-c", code, NOTEBOOK_DIRECTORY / "quickstart.py"]
    process = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    for part in ("TF ~ FICO + Amount", "odds_ratio", "2.42 times the odds", "probability 0.72"):
        assert part in process.stdout


@parametrize_notebooks
def test_notebook_runs_on_a_kernel(path, tmp_path, monkeypatch):
    nbclient, nbformat = pytest.importorskip("nbclient"), pytest.importorskip("nbformat")
    monkeypatch.delenv("MPLBACKEND")  # the kernel then draws inline, as in Jupyter
    notebook = nbformat.read(path, as_version=4)
    nbclient.NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [
        output.text for output in outputs if output.get("name") == "stderr" and "Warning" in output.text
    ]
    assert not list(tmp_path.iterdir())


@parametrize_notebooks
def test_notebook_is_stored_with_clean_outputs_and_a_conclusion(path):
    text = path.read_text(encoding="utf-8")
    cells = json.loads(text)["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    assert [cell["execution_count"] for cell in code] == list(range(1, len(code) + 1))
    assert not re.search(r'"stderr"|"ename"|site-packages|ipykernel_', text)
    assert cells[-1]["source"][0] == "## Conclusions\n"
