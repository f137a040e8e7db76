"""Reading of a frame's columns, with the numeric predictors packed into one float64 matrix."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from logitstat.frames.adapters import extract_array
from logitstat.frames.column_types import ColumnType
from logitstat.frames.columns import FLOAT64, MAX_EXACT_INTEGER, Column, read_numbers
from logitstat.frames.frame import Frame
from logitstat.utils.call_context import limit_blas_for_call
from logitstat.utils.parallel import MIN_PARALLEL_SIZE, WORKER_COUNT, map_reduce
from logitstat.utils.typing import Array

TRANSPOSE_CHUNK_SIZE = 2**16  # numbers that are transposed at once: 512 kB, which stays in cache
MIN_TRANSPOSE_ROWS = 256  # fewer rows in a chunk would leave the writes too short to vectorize
TEXT_READ_COST = 4  # the cost of reading one label, in copies of one number


def pack_columns(
    frame: Frame, candidates: Sequence[str], others: Iterable[str], has_ones: bool, is_snapshot: bool
) -> tuple[list[str], Array]:
    """Read `candidates` and `others` into `frame.columns`, and pack the numeric `candidates`.

    Return the packed names, and their matrix, `(has_ones + len(names), row_count)`. The matrix is both the
    dense part of the design and the snapshot of these columns, so the data is copied once. Unless
    `is_snapshot`, it may be a view of `frame.matrix`, without the row of ones.
    """
    source = _get_source_matrix(frame, candidates)
    vectors: Array | list[Array]
    if source is None:
        arrays = _read_columns(frame, candidates, others)
        names = [name for name in candidates if name in arrays or _is_numeric_vector(frame.columns[name])]
        vectors = [arrays[name] if name in arrays else frame.columns[name].values for name in names]
        dtypes = [vector.dtype for vector in vectors]
    else:
        names, vectors, dtypes = list(candidates), source.T, [source.dtype] * len(candidates)
    if source is not None and not is_snapshot and source.dtype == FLOAT64 and source.flags.forc:
        matrix = numbers = source.T
    else:
        matrix = np.empty((has_ones + len(names), len(frame)))
        matrix[:has_ones] = 1.0
        _copy_vectors(vectors, numbers := matrix[has_ones:])

    # One sum of squares shows that every value is finite, and that no integer was rounded.
    is_regular = _compute_squared_norm(numbers) < MAX_EXACT_INTEGER**2
    columns = frame.columns
    for name, row, dtype in zip(names, numbers, dtypes, strict=True):
        if name not in columns and is_regular:
            columns[name] = Column(row, dtype=dtype)
        elif name not in columns and dtype.kind == "f":
            columns[name] = read_numbers(row, dtype)
        else:
            columns[name] = _replace_values(frame.get_column(name), row)
    if source is not None:
        _read_columns(frame, (), others)
    return names, matrix


def _read_columns(frame: Frame, candidates: Sequence[str], others: Iterable[str]) -> dict[str, Array]:
    """Return the arrays of the `candidates` that only need copying, and read the other columns."""
    pending = (name for name in dict.fromkeys([*candidates, *others]) if name not in frame.columns)
    sources = {name: extract_array(frame.get_source(name)) for name in pending}
    arrays = {
        name: sources.pop(name)
        for name in candidates
        if name in sources and _is_packable(sources[name], frame.column_types.get(name))
    }
    if sources:
        names = list(sources)
        frame.columns.update(
            map_reduce(
                lambda name: [(name, frame.convert_source(name, sources[name]))],
                names[::2] + names[1::2],  # balances the threads: adjacent columns tend to be alike
                len(frame) * len(names) * TEXT_READ_COST > MIN_PARALLEL_SIZE,
            )
        )
    return arrays


def _get_source_matrix(frame: Frame, names: Sequence[str]) -> Array | None:
    """Return `frame.matrix` if its columns are exactly `names`, unread, and only need copying."""
    matrix = frame.matrix
    if (
        matrix is None
        or tuple(names) != frame.names[: matrix.shape[1]]
        or not frame.columns.keys().isdisjoint(names)
    ):
        return None
    column_types = {id(column_type): column_type for column_type in map(frame.column_types.get, names)}
    is_packable = all(_is_packable(matrix, column_type) for column_type in column_types.values())
    return matrix if is_packable and len(frame.column_indices) == len(frame.names) else None


def _is_packable(array: Any, column_type: ColumnType | None) -> bool:
    """Whether copying `array` to float64 is all that its column type requires."""
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "iuf":
        return False
    if column_type is None:
        return True
    if column_type.kind != "number":
        return False
    return array.dtype.kind in "iu" if column_type.dtype == "int64" else array.dtype == column_type.dtype


def _is_numeric_vector(column: Column) -> bool:
    return column.kind == "number" and column.values.ndim == 1


def _replace_values(column: Column, values: Array) -> Column:
    if column.exact_values is None and column.has_long_integers:
        return replace(column, values=values, exact_values=column.values.copy())
    return replace(column, values=values)


def _compute_squared_norm(matrix: Array) -> float:
    values = matrix.ravel("K")
    limit_blas_for_call(values.size)
    parts = np.array_split(values, WORKER_COUNT) if values.size > MIN_PARALLEL_SIZE else [values]
    return float(map_reduce(lambda part: np.vdot(part, part), parts, len(parts) > 1))


def _copy_vectors(vectors: Array | list[Array], output: Array) -> None:
    """Copy each vector into a row of `output`. Strided vectors are copied in chunks that stay in cache."""
    use_threads = output.size > MIN_PARALLEL_SIZE
    if isinstance(vectors, np.ndarray) and not use_threads:
        output[:] = vectors
    elif use_threads and not any(vector.flags.c_contiguous for vector in vectors):
        step = max(MIN_TRANSPOSE_ROWS, TRANSPOSE_CHUNK_SIZE // len(vectors))

        def copy_chunk(start: int) -> None:
            rows = slice(start, start + step)
            is_matrix = isinstance(vectors, np.ndarray)
            output[:, rows] = (
                np.asarray(vectors)[:, rows] if is_matrix else [vector[rows] for vector in vectors]
            )

        map_reduce(copy_chunk, range(0, output.shape[1], step), use_threads=True)
    elif len(vectors):
        map_reduce(lambda index: np.copyto(output[index], vectors[index]), range(len(vectors)), use_threads)
