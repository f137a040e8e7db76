"""Reading and writing of model files. Loading builds plain records, and runs no code from the file."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from logitstat.errors import DataError, LogitstatError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.limits import remove_boundary_rows
from logitstat.formula.design import Design
from logitstat.formula.expressions import Factor
from logitstat.formula.functions import find_forbidden_expression
from logitstat.formula.spec import require_rowwise
from logitstat.serialization.migrations import migrate_document
from logitstat.utils.files import write_atomically
from logitstat.utils.formatting import format_list
from logitstat.utils.typing import FilePath
lazy from logitstat.serialization.schema import decode_estimate, encode_estimate

FORMAT_NAME = "logitstat-model"
FORMAT_VERSION = 2

_PREDICTION_ROLES = ("offset", "groups")
_DECODING_ERRORS = (
    ValueError,
    TypeError,
    LookupError,
    AttributeError,
    SyntaxError,
    RecursionError,
    OverflowError,
)


def write_estimate(estimate: Estimate, path: FilePath) -> None:
    """Write atomically. Raise DataError for an expression that `read_estimate` would reject."""
    factors = _get_prediction_factors(estimate.design)
    require_rowwise(factors, "a saved model")
    for factor in factors:
        if expression := find_forbidden_expression(factor.code):
            raise DataError(
                f"{factor.name} uses {expression}, which a saved model may not run. Move it into your own "
                "function, and pass that function to load() in functions=."
            )
    body = encode_estimate(remove_boundary_rows(estimate))
    document = {
        "format": FORMAT_NAME,
        "version": FORMAT_VERSION,
        "sha256": compute_checksum(body),
        "estimate": body,
    }
    write_atomically(path, f"{json.dumps(document, allow_nan=False)}\n".encode())


def read_estimate(path: FilePath, functions: Mapping[str, Callable[..., object]] | None) -> Estimate:
    """Read a file of any released version. `functions` supplies the user functions that it names."""
    content = Path(path).expanduser().read_bytes()
    try:
        estimate = _decode_document(json.loads(content), str(path))
    except LogitstatError:
        raise
    except _DECODING_ERRORS as error:
        raise DataError(
            f"{path} is truncated or damaged, or is not a saved model ({error}). Save it again."
        ) from error

    design, functions = estimate.design, dict(functions or {})
    required_names = dict.fromkeys(
        name for factor in _get_prediction_factors(design) for name in factor.info.functions
    )
    if missing_names := [name for name in required_names if name not in functions]:
        raise DataError(
            f"The model uses {format_list(missing_names)} from your own code, which the file does not "
            f"contain. Pass it as load(path, functions={{{missing_names[0]!r}: {missing_names[0]}}})."
        )
    return replace(estimate, design=replace(design, functions=functions))


def compute_checksum(body: Any, version: int = FORMAT_VERSION) -> str:
    """Return the SHA-256 of `body` as compact JSON with sorted keys.

    From version 2, every number is converted to a float first, because JSON tools rewrite 1.0 as 1.
    """
    if version > 1:
        body = json.loads(json.dumps(body), parse_int=float, parse_float=lambda text: float(text) + 0.0)
    return hashlib.sha256(json.dumps(body, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def _decode_document(document: Any, path: str) -> Estimate:
    if not isinstance(document, dict) or document.get("format") != FORMAT_NAME:
        raise DataError(f"{path} is not a model that logitstat saved.")
    version = document["version"]
    if version not in range(1, FORMAT_VERSION + 1):
        raise DataError(
            f"{path} has format version {version!r}, and this release reads versions 1 to {FORMAT_VERSION}. "
            "Upgrade logitstat to read a newer file."
        )
    if document["sha256"] != compute_checksum(document["estimate"], version):
        raise DataError(
            f"{path} was edited or damaged after it was saved: its checksum does not match. Save it again."
        )
    estimate = decode_estimate(migrate_document(document["estimate"], version))
    for factor in _get_prediction_factors(estimate.design):
        if expression := find_forbidden_expression(factor.code):
            raise DataError(f"{path} contains the expression {expression}, which a saved model may not run.")
    _validate_shapes(estimate)
    return estimate


def _get_prediction_factors(design: Design) -> list[Factor]:
    return [
        *design.factors.values(),
        *(design.roles[role] for role in _PREDICTION_ROLES if role in design.roles),
        *(design.roles[role] for term in design.random_terms for role in term.grouping.roles),
    ]


def _validate_shapes(estimate: Estimate) -> None:
    design, cone, column_count = estimate.design, estimate.cone, len(estimate.design.names)
    shape = (estimate.family.equation_count * column_count + estimate.family.extra_count,)
    term_columns = [
        index for term in design.terms for index in range(term.start, min(term.stop, column_count + 1))
    ]
    is_consistent = (
        estimate.params.shape
        == estimate.covariance.factor.shape[1:]
        == estimate.cone.directions.shape[1:]
        == shape
        and estimate.relations.shape == (len(estimate.aliased_columns), column_count)
        and (
            not len(cone.constraints)
            or (cone.space.shape, cone.constraints.shape[1:])
            == ((len(cone.center), *shape), cone.center.shape)
        )
        and term_columns == list(range(column_count))
        and {name for term in design.terms for name in term.factors}.union(design.random_layout.factor_names)
        == set(design.factors)
        == set(design.codings)
    )
    if not is_consistent:
        raise ValueError("its arrays and terms have inconsistent shapes")
