"""The interfaces through which higher layers access rows, in memory or in partitions."""

from collections.abc import Callable
from typing import Any, Protocol

from logitstat.dataset.sample import SampleSummary
from logitstat.formula.design import Design
from logitstat.formula.spec import ModelSpec
from logitstat.frames.frame import Frame
from logitstat.linalg.block import Block
from logitstat.sources.clusters import ClusterInfo
from logitstat.sources.survey_design import SurveyDesign
from logitstat.sources.survey_layout import SurveyLayout
from logitstat.utils.typing import ColumnArgument


class Source(Protocol):
    """A sequence of blocks that supports repeated passes."""

    @property
    def row_count(self) -> int: ...

    @property
    def information_cost(self) -> float:
        """The approximate cost of X'WX, in passes that only multiply by X. It is 0 if I/O dominates."""

    def map_reduce(self, function: Callable[[Block], Any], row_width: int = 0, min_row_count: int = 0) -> Any:
        """Apply `function` to each block in one pass, and merge the results in block order.

        Blocks get shorter if `function` allocates `row_width` numbers for each row, but not shorter than
        `min_row_count`.
        """

    def map_blocks(self, function: Callable[[Block], Block]) -> Source:
        """Return a source of the same rows, with `function` applied to each block."""

    def draw_sample(self) -> Source | None:
        """Return a subsample for a warm start, or None if the data is too small to benefit."""


class Dataset(Protocol):
    """A model's rows, with its specification and the design learned from them."""

    @property
    def spec(self) -> ModelSpec: ...

    @property
    def design(self) -> Design: ...

    @property
    def sample(self) -> SampleSummary: ...

    @property
    def source(self) -> Source: ...

    @property
    def clusters(self) -> ClusterInfo | None: ...

    @property
    def survey(self) -> SurveyLayout | None: ...

    def map_reduce_frames(self, function: Callable[[Frame], Any]) -> Any:
        """Apply `function` to the used rows and columns of each partition, and merge the results."""

    def add_clusters(self, identifiers: ColumnArgument) -> Dataset:
        """Return the dataset with a cluster code on each row."""

    def add_survey(self, design: SurveyDesign) -> Dataset:
        """Return the dataset with the layout of `design`, which names columns of the input."""

    def rebuild_design(self, spec: ModelSpec) -> Dataset:
        """Return a dataset for `spec` with the same rows, clusters, survey and counts of dropped rows."""

    def drop_unused_columns(self) -> Dataset:
        """Return the dataset without references to the input columns that it does not use."""


def get_weight_keyword(dataset: Dataset) -> str:
    """Return the keyword that supplied the dataset's sampling weights, for messages."""
    return "sampling_weights=" if dataset.survey is None else "survey="
