"""The progress bar appears only in a terminal or a notebook, and has no global effect."""

import io
import subprocess
import sys

import pytest

import logitstat as ls
from logitstat.utils import progress
from logitstat.utils.call_context import begin_pass, enter_call_context, track_progress


class TerminalStream(io.StringIO):
    def isatty(self):
        return True


class NotebookStream(io.StringIO):
    __module__ = "ipykernel.iostream"


@pytest.mark.parametrize(
    ("stream_type", "disp", "delay", "is_shown"),
    [
        (TerminalStream, None, 3600.0, False),
        (TerminalStream, None, 0.0, True),
        (TerminalStream, 0, 0.0, False),
        (TerminalStream, 1, 3600.0, True),
        (NotebookStream, None, 0.0, True),
        (io.StringIO, None, 0.0, False),
        (io.StringIO, 1, 0.0, False),
    ],
)
def test_bar_is_shown_only_on_an_interactive_stream(
    clean_data, monkeypatch, stream_type, disp, delay, is_shown
):
    model = ls.Logit("y ~ x", clean_data)
    monkeypatch.setattr(progress, "PROGRESS_DELAY", delay)
    monkeypatch.setattr(sys, "stderr", stream := stream_type())
    model.fit(disp=disp)
    assert "Fitting" in stream.getvalue() if is_shown else stream.getvalue() == ""


def test_fit_succeeds_without_stderr(clean_data, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert ls.Logit("y ~ x", clean_data).fit(disp=1).converged


def test_bar_shows_total_of_outermost_loop(monkeypatch):
    monkeypatch.setattr(sys, "stderr", stream := TerminalStream())
    with enter_call_context("Cross-validating", disp=1):
        for _ in track_progress(range(7), "folds"):
            for _ in track_progress(range(3), "terms"):
                begin_pass()
    assert "0/7" in stream.getvalue()
    assert "terms" not in stream.getvalue()


def test_bar_starts_no_thread_and_leaves_start_method_unset():
    script = """
import io, multiprocessing, sys, threading
import logitstat as ls
sys.stderr = stream = type("TerminalStream", (io.StringIO,), {"isatty": lambda self: True})()
ls.Logit("TF ~ FICO", ls.datasets.load("loans")).fit(disp=1)
start_method = multiprocessing.get_start_method(allow_none=True)
print("Fitting" in stream.getvalue(), start_method, threading.active_count())
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.split() == ["True", "None", "1"]
