"""Evaluate expressions in an R session that persists for the duration of a case."""

import json
import subprocess
import tempfile
import weakref

import numpy as np
from records import Task

END_MARKER = "<end of output>"


class RSession:
    """An R process in which `frame` is a data frame, and `setup_code` has been evaluated."""

    def __init__(self, frame, setup_code):
        self.process = subprocess.Popen(
            ["R", "--no-echo", "--vanilla"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        weakref.finalize(self, self.process.communicate)  # R exits at the end of its input
        with tempfile.NamedTemporaryFile() as file:
            frame.to_numpy(dtype=float).T.tofile(file.name)
            self.evaluate_code(f"""
                values <- readBin({json.dumps(file.name)}, "double", {frame.size})
                frame <- as.data.frame(matrix(values, {len(frame)}))
                names(frame) <- c({", ".join(map(json.dumps, frame.columns))})
                {setup_code}""")

    def evaluate_code(self, code):
        """Evaluate `code`, and return its output."""
        print(f'invisible({{ {code} }}); cat("\\n{END_MARKER}\\n")', file=self.process.stdin, flush=True)
        lines = []
        for line in self.process.stdout:
            if line.strip() == END_MARKER:
                return "".join(lines)
            lines.append(line)
        raise RuntimeError(f"R exited: {''.join(lines)}")


def create_task(expression, setup_code="", convert_frame=None, has_answer=True):
    """Time `expression`, whose value is a numeric vector if `has_answer` is true."""

    def start_session(frame):
        return RSession(convert_frame(frame) if convert_frame else frame, setup_code)

    def evaluate_expression(session):
        session.evaluate_code(f"answer <- {expression}")
        return session

    def read_answer(session):
        output = session.evaluate_code("cat(format(answer, digits = 15))")
        return np.squeeze(np.array(output.split(), dtype=float))

    return Task(evaluate_expression, start_session, read_answer if has_answer else None)
