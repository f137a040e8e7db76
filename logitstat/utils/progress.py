"""The progress bar of a long call, shown only in a terminal or a notebook."""

import math
import sys
import threading
import time
from dataclasses import dataclass
from functools import cache
from typing import Any

lazy from tqdm import tqdm

PROGRESS_DELAY = 2.0  # seconds; a shorter call would only make the bar flicker


@dataclass
class Progress:
    """A count of completed `unit`s. The bar appears at the first update after `display_time`."""

    label: str
    display_time: float
    unit: str = "passes"
    total: int | None = None
    count: int = 0
    bar: Any = None

    def add_units(self, increment: int) -> None:
        """Add to the count. An increment of 0 only refreshes the elapsed time."""
        if self.bar is None and time.monotonic() >= self.display_time:
            self._open_bar()
        self.count += increment
        if self.bar is not None:
            self.bar.update(increment)

    def reset_count(self, unit: str = "passes", total: int | None = None) -> None:
        self.close_bar()
        self.unit, self.total, self.count = unit, total, 0

    def close_bar(self) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None

    def _open_bar(self) -> None:
        if not _is_interactive(sys.stderr):
            self.display_time = math.inf
            return
        self.bar = _create_bar_class()(
            desc=self.label,
            unit=f" {self.unit}",
            total=self.total,
            initial=self.count,
            miniters=0,
            leave=False,
        )


def start_progress(label: str, disp: int | None) -> Progress:
    """`disp` is None to show the bar after `PROGRESS_DELAY`, 0 to hide it, or 1 to show it immediately."""
    delay = PROGRESS_DELAY if disp is None else 0.0 if disp else math.inf
    return Progress(label, time.monotonic() + delay)


def _is_interactive(stream: Any) -> bool:
    """Whether the stream is a terminal or Jupyter's output. It is None under pythonw."""
    if type(stream).__module__.startswith("ipykernel."):
        return True
    return hasattr(stream, "isatty") and not getattr(stream, "closed", False) and stream.isatty()


@cache
def _create_bar_class() -> Any:
    """Return a tqdm without global effects.

    The defaults start a monitor thread, and create a multiprocessing lock, which fixes the start method.
    """
    bar_class: Any = type("ProgressBar", (tqdm,), {"monitor_interval": 0})
    bar_class.set_lock(threading.RLock())
    return bar_class
