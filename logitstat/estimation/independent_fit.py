"""The fit that treats rows as independent, which gives mixed models and GEE their basis and separation."""

from logitstat.errors import DataError
from logitstat.estimation.estimators import build_estimate, build_problem
from logitstat.estimation.registry import ModelInfo
from logitstat.estimation.separation_note import build_separation_note
from logitstat.solvers.maximum_likelihood import maximize_likelihood
from logitstat.solvers.problem import Solution
from logitstat.sources.base import Dataset, get_weight_keyword
from logitstat.sources.memory import MemoryDataset
from logitstat.sources.survey_layout import ReplicateLayout


def reject_sampling_weights(dataset: Dataset, task: str, removed_option: str) -> None:
    """`removed_option` names what the user must remove to get a design-based fit."""
    if "sampling_weights" in dataset.design.roles:
        owner = "the model" if dataset.survey is None else "the SurveyDesign"
        has_clusters = dataset.clusters is not None or isinstance(dataset.survey, ReplicateLayout)
        raise DataError(
            f"{task} does not support {get_weight_keyword(dataset)}, because its estimates would require "
            f"sampling weights for each stage of sampling. Remove {removed_option}"
            f"{'' if has_clusters else f', and pass clusters= to {owner}'}: the design-based standard errors "
            "then account for the clustering."
        )


def fit_independent_rows(model: ModelInfo, dataset: MemoryDataset, task: str) -> Solution:
    """`task` names the method in messages."""
    solution = maximize_likelihood(build_problem(model, dataset))
    if solution.cone is not None and not len(solution.free_indices):
        note = build_separation_note(build_estimate(model, dataset, solution), solution)
        raise DataError(f"{task} cannot be fitted, because every outcome is predicted perfectly. {note}")
    return solution
