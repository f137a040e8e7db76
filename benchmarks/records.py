"""Records that describe a benchmark. The peer interpreter imports this module too."""

from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Task:
    """One side of a comparison: `extract_answer(run(prepare(data)))`, of which only `run` is timed.

    `prepare` defaults to the identity. Without `extract_answer`, the result is not compared.
    `prepare_each_run` is for a `run` that reads or fills a cache in the prepared object.
    With `is_self_timed`, `run` returns its own duration in seconds.
    """

    run: Callable
    prepare: Callable | None = None
    extract_answer: Callable | None = None
    prepare_each_run: bool = False
    is_self_timed: bool = False


@dataclass(frozen=True)
class ExternalTask:
    """A task that the peer interpreter builds by calling `module.create_task(*arguments)`."""

    module: str
    arguments: tuple = ()


@dataclass(frozen=True)
class ModelSpecification:
    """A generalized linear model, independent of the library that fits it.

    `family` is "logit", "probit" or "poisson"; `cov_type` is "nonrobust", "HC0" or "cluster".
    `predictors` lists the columns used, by default all but `outcome`. `terms` is the right-hand side of
    the formula, if it is not their sum.
    """

    predictors: tuple[str, ...] = ()
    outcome: str = "y"
    family: str = "logit"
    cov_type: str = "nonrobust"
    terms: str | None = None
    weight_column: str | None = None
    cluster_column: str | None = None

    def list_predictors(self, frame):
        return list(self.predictors or (name for name in frame.columns if name != self.outcome))

    def list_columns(self, frame):
        auxiliary = filter(None, (self.weight_column, self.cluster_column))
        return [self.outcome, *self.list_predictors(frame), *auxiliary]

    def build_formula(self, frame):
        return f"{self.outcome} ~ {self.terms or ' + '.join(self.list_predictors(frame))}"

    def build_covariance_options(self, frame):
        """Return the keywords of `fit` that logitstat and statsmodels have in common."""
        if self.cluster_column:
            return {"cov_type": self.cov_type, "cov_kwds": {"groups": frame[self.cluster_column]}}
        return {"cov_type": self.cov_type}


@dataclass(frozen=True)
class Case:
    """A comparison of logitstat (`subject`) with `peers`, on the result of `load_data()`.

    `target` and `baseline_target` are minimum ratios of the fastest peer's time, and of the baseline
    checkout's time, to the subject's. List `peers` fastest first, so that slow ones time out early.
    `data_bytes` is the size of the columns used, and `max_memory_ratio` limits peak memory relative to it.
    `gram_task` computes X'X once, which is a lower bound on the cost of standard errors.
    """

    name: str
    target: float | None
    load_data: Callable
    subject: Task
    peers: dict[str, Task | ExternalTask] = field(default_factory=dict)
    baseline_target: float | None = None
    data_bytes: int | None = None
    max_memory_ratio: float | None = None
    gram_task: Task | None = None
