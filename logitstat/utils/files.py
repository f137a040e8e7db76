"""Atomic file replacement."""

import os
import uuid
from pathlib import Path

from logitstat.utils.typing import FilePath


def write_atomically(path: FilePath, content: bytes) -> None:
    """Write a temporary file and rename it, so that a failure leaves an existing file unchanged."""
    target = Path(path).expanduser().resolve()
    temporary = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as file:
            try:
                if target.exists():
                    temporary.chmod(target.stat().st_mode)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
                file.close()  # Windows cannot rename an open file
                temporary.replace(target)
            finally:
                file.close()
                temporary.unlink(missing_ok=True)
    except OSError as error:
        if error.errno is None:
            raise
        raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
