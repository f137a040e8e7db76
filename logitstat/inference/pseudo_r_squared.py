"""Pseudo-R² statistics of models for a categorical outcome."""

import numpy as np

from logitstat.inference.fit_statistics import compute_cox_snell
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.prediction import predict_mean
from logitstat.linalg.block import Block
from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_choice

_STATSMODELS_NAMES = frozendict(cs="cox_snell", coxsnell="cox_snell", mcf="mcfadden")


def compute_pseudo_r_squared(fitted: FittedModel, kind: str) -> float:
    estimate, kind = fitted.estimate_with_null, str(kind).lower().replace("-", "_")
    kind = _STATSMODELS_NAMES.get(kind, kind)
    kinds = ["mcfadden", "cox_snell", "nagelkerke"]
    validate_choice("kind=", kind, [*kinds, "tjur"] if estimate.predicts_risk else kinds)
    if kind != "tjur":
        return (fitted.null_statistics.prsquared, *compute_cox_snell(estimate))[kinds.index(kind)]

    def sum_by_outcome(block: Block) -> Array:
        probabilities = predict_mean(estimate, block, strict=False)[0]
        return block.apply_weights(np.array([1 - block.y, block.y])) @ probabilities

    sums = fitted.require_fit("Tjur's R²").dataset.source.map_reduce(sum_by_outcome)
    nonevent_mean, event_mean = sums / estimate.sample.outcome_totals
    return float(event_mean - nonevent_mean)
