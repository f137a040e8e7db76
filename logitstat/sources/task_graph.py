"""A reference to a Dask collection that does not leak unused columns into a pickle."""

from dataclasses import dataclass
from typing import Any, Self

from logitstat.errors import DataError
from logitstat.sources.scheduler import detach_frame


@dataclass(frozen=True, eq=False)
class TaskGraph[CollectionT]:
    """`collection` is computed from `frame`, a Dask frame of the used columns, or None if already checked.

    A task graph can embed other columns: all of them after `persist` or `map_partitions`, and the first rows
    after `read_csv`. It is pickled only if it is known to hold none.
    """

    collection: CollectionT | None
    frame: Any = None

    def get_collection(self) -> CollectionT:
        if self.collection is None:
            raise DataError(
                "This operation requires the training data, which was not pickled because its Dask task "
                "graph could contain unused columns. Create the model again, or use save() and load()."
            )
        return self.collection

    def __deepcopy__(self, memo: dict[int, object]) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        if self.frame is not None and not _holds_only_own_columns(self.frame):
            return TaskGraph, (None,)
        is_frame = self.frame is not None and self.collection is self.frame
        return TaskGraph, (detach_frame(self.frame) if is_frame else self.collection,)


def _holds_only_own_columns(frame: Any) -> bool:
    """Dask's expression classes are private, so they are matched by name; an unknown input gives False."""
    for expression in frame.optimize(fuse=False).expr.walk():
        class_name = type(expression).__name__
        if expression.dependencies():
            is_safe = not class_name.startswith(("Map", "Apply"))  # user functions can hold any data
        elif class_name == "FromPandas":
            is_safe = set(expression.columns) <= set(frame.columns)
        else:
            is_safe = class_name.startswith("ReadParquet")
        if not is_safe:
            return False
    return True
