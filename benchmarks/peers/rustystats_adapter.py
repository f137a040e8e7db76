"""Fit an additive logit `ModelSpecification` with rustystats. Conversion to polars is not timed."""

import polars as pl
import rustystats
from answers import collect_estimates
from records import Task


def create_task(specification):
    def fit_model(frame):
        frame = frame.select(specification.list_columns(frame)).drop_nulls()
        schema = frame.schema
        terms = {
            name: {"type": "linear" if schema[name].is_numeric() else "categorical"}
            for name in specification.list_predictors(frame)
        }
        model = rustystats.glm_dict(
            specification.outcome, terms, frame, family="binomial", weights=specification.weight_column
        )
        if specification.cov_type == "nonrobust":
            result = model.fit()
            return result.feature_names, result.params, result.bse()
        result = model.fit(store_design_matrix=True)
        return result.feature_names, result.params, result.bse_robust(specification.cov_type)

    return Task(fit_model, pl.from_pandas, lambda result: collect_estimates(*result))
