"""The choice of an effect measure, and of the method of its intervals."""

from typing import NamedTuple

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.families.effect_scales import COEFFICIENT, ODDS_RATIO, RISK_DIFFERENCE, RISK_RATIO, EffectScale
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.ratios import get_measure_key, require_odds_ratios
from logitstat.utils.typing import IntervalMethod
from logitstat.utils.validation import validate_choice

MARGINAL_EFFECT = EffectScale("average marginal effect", "AME", "risk", is_ratio=False)


class Measure(NamedTuple):
    """The effect measure of a table.

    Attributes
    ----------
    key
        The name of its column in `Table.to_frame()`.
    is_standardized
        Whether effects compare average predictions instead of linear predictors.
    """

    scale: EffectScale
    key: str
    is_standardized: bool = False

    @property
    def has_risks(self) -> bool:
        return self.scale.quantity == RISK_RATIO.quantity

    @property
    def average_scale(self) -> EffectScale:
        """The scale on which two average predictions are compared."""
        return RISK_RATIO if self.scale.is_ratio else RISK_DIFFERENCE


def resolve_measure(estimate: Estimate, name: str | None) -> Measure:
    """Validate `measure=`. The default is the link's measure, or the marginal effect if it has none."""
    link_scale = estimate.effect_scale
    scales = [] if link_scale == COEFFICIENT else [link_scale]
    scales += [MARGINAL_EFFECT, RISK_RATIO, RISK_DIFFERENCE] if estimate.predicts_risk else []
    measures = {(key := get_measure_key(scale)): Measure(scale, key, scale != link_scale) for scale in scales}
    if name is None:
        return next(iter(measures.values()))
    if name == get_measure_key(ODDS_RATIO):
        require_odds_ratios(estimate, f"tabulate_effects() for {scales[0].name}s")
        return Measure(link_scale, name)
    if name in (get_measure_key(RISK_RATIO), get_measure_key(RISK_DIFFERENCE)) and not estimate.predicts_risk:
        raise DataError(
            f"measure={name!r} requires a model that predicts the probability of one event. "
            f"This {estimate.model.name} model estimates {link_scale.name}s: omit measure=."
        )
    validate_choice("measure=", name, measures)
    return measures[name]


def resolve_effect_method(
    fitted: FittedModel, measure: Measure, method: IntervalMethod | None
) -> IntervalMethod:
    if measure.is_standardized and method == "profile":
        raise DataError(
            f"method='profile' applies to coefficients, and this model's {measure.scale.name}s are "
            "computed by standardization. Use method='wald'."
        )
    return fitted.resolve_method(method or ("wald" if measure.is_standardized else None))
