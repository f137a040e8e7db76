"""Table and Sentences: formatted output that renders as text, HTML, Markdown, LaTeX or Word."""

import os
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd
lazy from matplotlib.axes import Axes

from logitstat.errors import DataError
from logitstat.report.forest import Forest
from logitstat.report.grid import Grid, escape_control_characters
from logitstat.report.writers import html, latex, markdown, spreadsheet, text, word
from logitstat.utils.files import write_atomically
from logitstat.utils.typing import FilePath
from logitstat.utils.validation import validate_choice
lazy from logitstat.report.plots.forest import draw_forest


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A table that prints as text, displays in Jupyter, and saves in the formats of a manuscript.

    Summaries, diagnostics and comparisons are tables. Names and labels are escaped for each format.

    Attributes
    ----------
    title : str
    grids : sequence of Grid
        The formatted cells.
    frame : DataFrame, or a function that builds one
        The unrounded values, which `to_frame` returns.
    above, notes : sequence of str
        The heading lines between the title and the cells, and the footnotes.
    forest : Forest, optional
        For a table of effects, the rows that `plot_forest` draws.

    Examples
    --------
    >>> import pandas as pd
    >>> grid = Grid(["Term", "Estimate"], [["age", "0.04210"], ["smoker", "-12.50"]], "ld")
    >>> Table("Estimates", [grid], pd.DataFrame({"estimate": [0.0421, -12.5]}))
    Estimates
    <BLANKLINE>
    Term      Estimate
    ------  ----------
    age        0.04210
    smoker   -12.50
    """

    title: str
    grids: Sequence[Grid]
    frame: pd.DataFrame | Callable[[], pd.DataFrame]
    above: Sequence[str] = ()
    notes: Sequence[str] = ()
    forest: Forest | None = None

    def as_text(self) -> str:
        """Return the table as plain text, as `print` shows it.

        Examples
        --------
        >>> import logitstat as ls
        >>> table = ls.Logit("TF ~ FICO", ls.datasets.load("loans")).fit().summary()
        >>> table.as_text().splitlines()[0]
        'Logistic regression: TF ~ FICO'
        """
        return text.render_text(*self._escape_content())

    def as_html(self) -> str:
        """Return an HTML fragment that inherits its colors from the page.

        Examples
        --------
        >>> import logitstat as ls
        >>> table = ls.Logit("TF ~ FICO", ls.datasets.load("loans")).fit().summary()
        >>> "<table" in table.as_html()
        True
        """
        return html.render_fragment(*self._escape_content())

    def as_markdown(self) -> str:
        """Return Markdown with pipe tables, which GitHub and Jupyter render.

        Examples
        --------
        >>> import logitstat as ls
        >>> table = ls.Logit("TF ~ FICO", ls.datasets.load("loans")).fit().summary()
        >>> table.as_markdown().splitlines()[0]
        '**Logistic regression: TF ~ FICO**'
        """
        return markdown.render_markdown(*self._escape_content())

    def as_latex(self) -> str:
        """Return LaTeX for a document that loads booktabs.

        A wide table uses a smaller font size, and is scaled to the line width if graphicx is loaded.
        Latin and Greek text compiles with every engine. For other scripts, a comment on the first
        line states that XeLaTeX or LuaLaTeX is required.

        Examples
        --------
        >>> import logitstat as ls
        >>> table = ls.Logit("TF ~ FICO", ls.datasets.load("loans")).fit().summary()
        >>> "toprule" in table.as_latex()
        True
        """
        return latex.render_latex(*self._escape_content())

    def to_frame(self) -> pd.DataFrame:
        """Return the unrounded values.

        Examples
        --------
        >>> import logitstat as ls
        >>> table = ls.Logit("TF ~ FICO", ls.datasets.load("loans")).fit().summary()
        >>> table.to_frame()["term"].tolist()
        ['Intercept', 'FICO']
        """
        return (self.frame() if callable(self.frame) else self.frame).copy()

    def plot_forest(self, ax: Axes | None = None) -> Axes:
        """Draw the rows of a table of effects as a forest plot, and return the axes. Requires matplotlib.

        Parameters
        ----------
        ax : Axes, optional
            The columns are written beside the axes, so its figure should use `layout="constrained"`.

        Examples
        --------
        >>> import logitstat as ls
        >>> from matplotlib.figure import Figure
        >>> res = ls.Logit("complication ~ age + diabetes", ls.datasets.load("study")).fit()
        >>> ax = res.odds_ratio_table().plot_forest(Figure().subplots())
        >>> [label.get_text() for label in ax.get_yticklabels()]
        ['age, per 10', 'diabetes', 'no', 'yes']
        """
        if self.forest is None:
            raise DataError(
                "This table has no effects to plot. Use a table from tabulate_effects(), "
                "odds_ratio_table(), estimate_subgroups() or compare(scale='ratio')."
            )
        return draw_forest(self.forest, ax)

    def save(self, path: FilePath) -> None:
        """Write the table to a file. If writing fails, an existing file is unchanged.

        Parameters
        ----------
        path : str or path
            The extension selects the format: .txt, .md, .html, .tex, .csv, .docx (requires python-docx)
            or .xlsx (requires openpyxl). Each has the formatted cells; `to_frame` has the values.

        Examples
        --------
        >>> import logitstat as ls, pathlib, tempfile
        >>> table = ls.Logit("TF ~ FICO", ls.datasets.load("loans")).fit().summary()
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     table.save(pathlib.Path(directory, "table.md"))
        """
        text_renderers = {
            ".txt": self.as_text,
            ".md": self.as_markdown,
            ".html": lambda: html.render_page(escape_control_characters(self.title), self.as_html()),
            ".tex": self.as_latex,
        }
        binary_renderers = {
            ".docx": word.render_word,
            ".xlsx": spreadsheet.render_excel,
            ".csv": spreadsheet.render_csv,
        }
        extension = resolve_extension(path, [*text_renderers, *binary_renderers])
        if extension in binary_renderers:
            write_atomically(path, binary_renderers[extension](*self._escape_content()))
        else:
            write_atomically(path, f"{text_renderers[extension]()}\n".encode())

    def _escape_content(self) -> tuple[str, list[str], list[Grid], list[str]]:
        """Return the arguments of a renderer, without control characters."""
        return (
            escape_control_characters(self.title),
            [*map(escape_control_characters, self.above)],
            [grid.escape_cells() for grid in self.grids],
            [*map(escape_control_characters, self.notes)],
        )

    def __repr__(self) -> str:
        return self.as_text()

    def _repr_html_(self) -> str:
        return self.as_html()

    def __reduce__(self) -> tuple[Any, ...]:
        # A callable `frame` may be unpicklable, and may reference the training data.
        return type(self), (self.title, self.grids, self.to_frame(), self.above, self.notes, self.forest)


def resolve_extension(path: FilePath, extensions: Collection[str]) -> str:
    """Return the lowercase extension of `path`, which must be one of `extensions`."""
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"path must be a file name such as 'output.docx', not a {type(path).__name__}.")
    extension = Path(path).suffix.lower()
    validate_choice("file extension", extension, extensions)
    return extension


class Sentences(str):
    """A string with one paragraph on each line, which displays unquoted at the prompt and in Jupyter.

    Examples
    --------
    >>> Sentences(["The odds increase with age.", "The interval is wide."])
    The odds increase with age.
    The interval is wide.
    """

    __slots__ = ()

    def __new__(cls, paragraphs: Iterable[str]) -> Self:
        content = paragraphs if isinstance(paragraphs, str) else "\n".join(paragraphs)
        return super().__new__(cls, escape_control_characters(content))

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return html.render_paragraphs(self.split("\n"))
