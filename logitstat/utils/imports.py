"""Imports of optional dependencies."""

import importlib
from types import ModuleType

from logitstat.errors import MissingExtraError

# The distributions whose name on PyPI differs from that of their top-level module.
_DISTRIBUTION_NAMES = frozendict(sklearn="scikit-learn", docx="python-docx")


def import_optional(module_name: str) -> ModuleType:
    """Import an optional dependency. If it is not installed, the error gives the command that installs it."""
    package = module_name.partition(".")[0]
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if str(error.name).partition(".")[0] != package:  # it is installed, but one of its own imports failed
            raise
        distribution = _DISTRIBUTION_NAMES.get(package, package)
        raise MissingExtraError(
            f"This feature requires {distribution}. Install it with: pip install {distribution}"
        ) from error
