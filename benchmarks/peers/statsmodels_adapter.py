"""Fit a `ModelSpecification` with statsmodels."""

import statsmodels.api as sm
import statsmodels.formula.api as smf
from answers import collect_estimates
from records import Task


def create_task(specification, use_glm=False):
    """Use the faster discrete model classes, unless `use_glm` is set for a rank-deficient design."""

    def fit_model(frame):
        formula, options = specification.build_formula(frame), specification.build_covariance_options(frame)
        if specification.family == "probit":  # sm.Probit would use the observed information
            family = sm.families.Binomial(sm.families.links.Probit())
            result = smf.glm(formula, frame, family=family).fit(**options)
        elif use_glm:
            result = smf.glm(formula, frame, family=sm.families.Binomial()).fit(**options)
            if not result.converged:
                raise RuntimeError(f"No convergence in {result.fit_history['iteration']} iterations")
        else:
            result = getattr(smf, specification.family)(formula, frame).fit(disp=0, **options)
        return result.params, result.bse

    return Task(fit_model, extract_answer=lambda result: collect_estimates(result[0].index, *result))
