"""ResultFrame: a DataFrame of estimates that Jupyter displays as a journal would print it."""

from collections.abc import Callable
from functools import wraps

import pandas as pd

from logitstat.report.grid import escape_control_characters
from logitstat.report.writers.html import render_paragraphs
from logitstat.utils.formatting import format_p_value, format_significant, format_weighted_count


class ResultFrame(pd.DataFrame):  # type: ignore[misc]
    """Only the HTML display differs from a DataFrame's. Every operation returns a plain DataFrame."""

    def _repr_html_(self) -> str | None:
        if not self.columns.is_unique or len(self) > (pd.get_option("display.max_rows") or len(self)):
            return super()._repr_html_()
        formatters = {
            name: _select_formatter(name, column) for name, column in self.select_dtypes(float).items()
        }
        reasons = (f"{name}: {reason}." for name, reason in self.attrs.get("absent", {}).items())
        notes = map(escape_control_characters, [*reasons, *self.attrs.get("notes", ())])
        return self.to_html(formatters=formatters, notebook=True) + render_paragraphs(notes)


def _select_formatter(name: object, column: pd.Series) -> Callable[[float], str]:
    if str(name).endswith("p_value"):
        return format_p_value
    return format_weighted_count if (column.dropna() % 1 == 0).all() else format_significant


def returns_result_frame[**P](method: Callable[P, pd.DataFrame]) -> Callable[P, pd.DataFrame]:
    """Decorate a method, so that the frame that it returns is a ResultFrame with the same `attrs`."""

    @wraps(method)
    def call_method(*args: P.args, **kwargs: P.kwargs) -> pd.DataFrame:
        frame = method(*args, **kwargs)
        result = ResultFrame(frame)
        result.attrs = frame.attrs
        return result

    return call_method
