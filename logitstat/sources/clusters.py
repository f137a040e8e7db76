"""The description of a dataset's clusters."""

from dataclasses import dataclass

from logitstat.utils.formatting import format_count


@dataclass(frozen=True)
class ClusterInfo:
    """`input_cluster_count` includes the clusters whose rows were all dropped.

    With two-way clustering, this is the dimension with fewer clusters, and `second` is the other.
    """

    name: str
    cluster_count: int
    input_cluster_count: int
    second: ClusterInfo | None = None

    def format_description(self) -> str:
        dimensions = (
            f"{f'by {info.name} ' * bool(info.name)}({format_count(info.cluster_count, 'cluster')})"
            for info in filter(None, (self, self.second))
        )
        return f"clustered {' and '.join(dimensions)}"
