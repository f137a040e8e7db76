"""Lookup of the user's stack frame, for formula variables and warning locations."""

import sys
import warnings
from collections.abc import Collection
from types import FrameType

# The decorators of contextlib add frames between the user's code and ours.
_INTERNAL_PACKAGES = frozenset({"logitstat", "contextlib"})


def get_calling_frame(skipped_packages: Collection[str] = ()) -> tuple[FrameType, int]:
    """Return the nearest frame outside logitstat and `skipped_packages`, and its caller's `stacklevel`."""
    frame, stack_level = sys._getframe(), 0
    while frame.f_back and _is_internal(frame, skipped_packages):
        frame, stack_level = frame.f_back, stack_level + 1
    return frame, stack_level


def warn_at_caller(message: str, category: type[Warning]) -> None:
    """Issue a warning that is attributed to the user's line of code."""
    warnings.warn(message, category, stacklevel=get_calling_frame()[1])


def _is_internal(frame: FrameType, skipped_packages: Collection[str]) -> bool:
    # A doctest has the globals of its module, but a file name such as "<doctest ...>".
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    is_listed = package in _INTERNAL_PACKAGES or package in skipped_packages
    return is_listed and not frame.f_code.co_filename.startswith("<doctest")
