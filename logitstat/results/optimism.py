"""The bootstrap estimate of optimism (Efron 1983; Harrell, Lee and Mark 1996, Statistics in Medicine 15)."""

from dataclasses import replace

import numpy as np
import pandas as pd

from logitstat.errors import ConvergenceError, DataError, ResamplingWarning
from logitstat.formula.spec import require_rowwise
from logitstat.metrics.classification import divide_counts
from logitstat.model_selection.bootstrap import BootstrapRefits, RowPredictions
from logitstat.results.evaluation.base import Observations
from logitstat.results.scoring import build_evaluation, evaluate_predictions, read_observations
from logitstat.utils.call_context import track_progress
from logitstat.utils.call_stack import warn_at_caller
from logitstat.utils.formatting import format_count
from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_count

MAX_RESAMPLE_COUNT = 1_000_000
MAX_OMITTED_SHARE = 0.1  # of the resamples; beyond this, those that remain may not be representative
# Of the apparent Gini coefficient. A resample shares 63% of its rows with the data that tests it, so the
# correction is too small for a procedure that memorizes rows (Efron and Tibshirani 1997).
SEVERE_OPTIMISM_SHARE = 1 / 3
CROSS_VALIDATION_ADVICE = "Compare them with cross_validate()."


def tabulate_optimism(refits: BootstrapRefits, resample_count: int, seed: int) -> pd.DataFrame:
    """Return each measure's `apparent` value, its mean `optimism`, and the `corrected` value."""
    validate_count("resample_count", resample_count, 1, MAX_RESAMPLE_COUNT)
    validate_count("seed", seed, 0)
    design, family = refits.dataset.design, refits.fit.estimate.family
    require_rowwise([*design.factors.values(), *design.roles.values()], "resampling the rows")
    observations = read_observations(design, refits.dataset.frame)

    def compute_measures(
        observations: Observations, predictions: RowPredictions, tolerance: float = refits.tolerance
    ) -> dict[str, float]:
        if predictions.is_mean:
            evaluation = build_evaluation(design, family, observations, 0.5, predictions.values)
        else:
            evaluation = evaluate_predictions(design, family, observations, predictions.values)
        return evaluation._compute_validation_measures(tolerance)

    apparent = pd.Series(compute_measures(observations, refits.predict_rows(refits.fit.estimate), 0.0))
    generator, differences, errors = np.random.default_rng(seed), [], []
    for _ in track_progress(range(resample_count), "resamples"):
        resample = refits.units.draw_resample(generator)
        try:
            predictions = refits.predict_resample(resample)
            training_measures = compute_measures(
                _reweight_observations(observations, resample.counts, refits), predictions
            )
        except (DataError, ConvergenceError) as error:
            errors.append(str(error))
            continue
        test_measures = compute_measures(observations, predictions)
        differences.append([value - test_measures[name] for name, value in training_measures.items()])
    if not differences:
        raise DataError(f"No bootstrap resample could be fitted. The first error was: {errors[0]}")

    values = pd.DataFrame(differences, columns=apparent.index)
    values = values.where(np.isfinite(values))
    optimism = values.mean()
    frame = pd.DataFrame({"apparent": apparent, "optimism": optimism, "corrected": apparent - optimism})
    frame = frame.rename_axis("measure")
    omission_notes = _describe_omissions(values.count(), resample_count, errors)
    if values.count()[np.isfinite(apparent)].min() < (1 - MAX_OMITTED_SHARE) * resample_count:
        warn_at_caller(" ".join([*omission_notes, "The correction may be too small."]), ResamplingWarning)
    units = f"{refits.units.total_count:,} {refits.units.description}"
    notes = [f"Optimism is the mean over {format_count(resample_count, 'bootstrap resample')} of {units}."]
    if optimism.get("gini", 0) > SEVERE_OPTIMISM_SHARE * abs(apparent.get("gini", 0)):
        notes.append(
            "The model is severely overfitted, so the corrected values are probably still optimistic. "
            + CROSS_VALIDATION_ADVICE
        )
    frame.attrs = {
        "notes": [*notes, *observations.notes, *omission_notes],
        "resample_counts": values.count().to_dict(),
    }
    return frame


def _reweight_observations(
    observations: Observations, counts: Array, refits: BootstrapRefits
) -> Observations:
    """Return the observations of a resample. With trials, they list the events before the non-events."""
    if observations.weights is None:
        return replace(observations, weights=counts[0])
    if (scales := refits.units.weight_scales) is not None:
        counts = counts * scales
    factors = np.nan_to_num(divide_counts(counts, refits.row_counts))[::-1].ravel()
    return replace(observations, weights=observations.weights * factors)


def _describe_omissions(used_counts: pd.Series, resample_count: int, errors: list[str]) -> list[str]:
    notes = []
    if errors:
        notes.append(
            f"{len(errors):,} of {resample_count:,} resamples could not be fitted. "
            f"The first error was: {errors[0]}"
        )
    undefined_counts = resample_count - len(errors) - used_counts
    for count in sorted(set(undefined_counts) - {0}):
        names = ", ".join(undefined_counts.index[undefined_counts == count])
        notes.append(
            f"{names}: undefined in {count:,} of {resample_count:,} resamples, which the mean omits. "
            "Separation or constant predictions cause this."
        )
    return notes
