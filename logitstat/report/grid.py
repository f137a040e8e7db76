"""Grid: a block of formatted cells, which every writer renders."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

MAX_UNWRAPPED_LENGTH = 45  # characters; a longer cell is treated as prose, and may be wrapped

# Characters that move the cursor, change the text direction, or are invalid in Word's XML.
_CONTROL_CHARACTERS = re.compile(
    "[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)


def escape_control_characters(text: str) -> str:
    """Replace each control character other than a newline with its Python escape sequence."""
    return _CONTROL_CHARACTERS.sub(lambda match: ascii(match[0])[1:-1], text)


@dataclass(frozen=True)
class Grid:
    """Rows of formatted cells. An empty string is a missing value.

    Attributes
    ----------
    header
        Empty if the grid has no header row.
    align
        One letter for each column: "l" (left), "r" (right), or "d" (on the decimal point in plain
        text, and right in other formats).
    indented
        The indices of the rows whose first cell is indented.
    """

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str
    caption: str = ""
    indented: Collection[int] = ()

    def escape_cells(self) -> Grid:
        """Return a copy without control characters."""
        return replace(
            self,
            header=[*map(escape_control_characters, self.header)],
            rows=[[*map(escape_control_characters, row)] for row in self.rows],
            caption=escape_control_characters(self.caption),
        )

    def measure_widths(self) -> list[int]:
        """Return the length of the longest line of each column."""
        rows = [self.header or [""] * len(self.align), *self.rows]
        return [
            max(len(line) for cell in column for line in cell.split("\n"))
            for column in zip(*rows, strict=True)
        ]

    def find_prose_columns(self) -> list[int]:
        """Return the indices of the left-aligned columns that are wide enough to wrap."""
        return [
            index
            for index, width in enumerate(self.measure_widths())
            if width > MAX_UNWRAPPED_LENGTH and self.align[index] == "l"
        ]
