"""Fit a `ModelSpecification` with pyfixest."""

from answers import collect_estimates
from pyfixest import feglm, fepois, ssc  # forces its lazy imports, before the warm-up timeout starts
from records import Task


def create_task(specification):
    vcov = {"nonrobust": "iid", "HC0": "hetero", "cluster": {"CRV1": specification.cluster_column}}
    is_clustered = specification.cov_type == "cluster"
    options = {
        "vcov": vcov[specification.cov_type],
        "ssc": ssc(k_adj=is_clustered, G_adj=is_clustered),
        "copy_data": False,
    }

    def fit_model(frame):
        # Factors are not absorbed as fixed effects, because those have no standard errors.
        formula, frame = specification.build_formula(frame), frame[specification.list_columns(frame)]
        if specification.family == "poisson":
            result = fepois(formula, frame, **options)
        else:
            result = feglm(formula, frame, family=specification.family, **options)
        return result.coef(), result.se()

    return Task(fit_model, extract_answer=lambda result: collect_estimates(result[0].index, *result))
