import io
from xml.etree import ElementTree

import numpy as np
import pytest

plt = pytest.importorskip("matplotlib.pyplot")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def render_text():
    """A function that renders the figure of some axes, and returns its text with normalized whitespace."""

    def render_figure_text(ax):
        svg = io.StringIO()
        with plt.rc_context({"svg.fonttype": "none"}):
            np.ravel(ax)[0].figure.savefig(svg, format="svg")
        return " ".join("".join(ElementTree.fromstring(svg.getvalue()).itertext()).split())

    return render_figure_text
