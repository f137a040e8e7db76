"""The models and their capabilities. No other module tests a model's name."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from logitstat.errors import DataError
from logitstat.families.base import Family
from logitstat.families.conditional import ConditionalFamily
from logitstat.families.distributions import PoissonDistribution
from logitstat.families.glm import GAUSSIAN_FAMILY, LOGIT_FAMILY, GLMFamily, build_binomial_family
from logitstat.families.links import ComplementaryLogLogLink, IdentityLink, Link, LogLink, ProbitLink
from logitstat.families.mixed import MixedFamily
from logitstat.families.multinomial import MultinomialFamily
from logitstat.families.ordinal import OrdinalFamily
from logitstat.formula.design import Design
from logitstat.utils.typing import Array


@dataclass(frozen=True)
class ModelInfo:
    """The family and the capabilities of one kind of model.

    Attributes
    ----------
    name
        The name in messages, and the key in saved files.
    title
        The heading of its tables.
    family
        The likelihood, before the outcome's classes are known. If its mean need not be a probability,
        `build_family` marks it as one for a binary outcome without an offset.
    """

    name: str
    title: str
    family: Family
    supports_firth: bool = False
    supports_penalty: bool = False
    default_cov_type: str = "nonrobust"

    @property
    def inline_title(self) -> str:
        """The title inside a sentence, where only a proper noun is capitalized."""
        return self.title if self.title == POISSON.title else self.title[0].lower() + self.title[1:]

    @property
    def is_glm(self) -> bool:
        """Whether each row has one mean and one variance, so that leverage is defined."""
        return isinstance(self.family, GLMFamily)

    @property
    def is_matched(self) -> bool:
        """Whether the likelihood is conditional on matched groups."""
        return isinstance(self.family, ConditionalFamily)

    @property
    def has_random_effects(self) -> bool:
        return isinstance(self.family, MixedFamily)

    @property
    def without_random_effects(self) -> ModelInfo:
        """The model of the rows given their random effects, or this model if it has none."""
        return replace(self, family=self.family.conditional) if isinstance(self.family, MixedFamily) else self

    def add_random_effects(self) -> ModelInfo:
        if self.name not in MIXED_MODELS:
            raise DataError(
                f"{self.name} does not support random effects. These models do: {', '.join(MIXED_MODELS)}. "
                "For clustered standard errors, use clusters=."
            )
        return MIXED_MODELS[self.name]

    def build_family(self, design: Design, limit_direction: Array | None = None) -> Family:
        outcome = design.outcome
        is_rate = outcome.kind == "count" or "offset" in design.roles
        return replace(
            self.family,
            class_count=len(outcome.labels) or 2,
            base_index=outcome.base_index,
            limit_direction=limit_direction,
            is_probability=self.family.is_probability or not (is_rate or outcome.kind == "number"),
        )

    def require_support(self, feature: str, is_supported: Callable[[ModelInfo], bool]) -> None:
        """Raise an error that lists the models with `feature`, unless this model is one of them."""
        if not is_supported(self):
            names = ", ".join(name for name, model in MODELS.items() if is_supported(model))
            raise DataError(f"{self.name} does not support {feature}. These models do: {names}.")


LOGIT = ModelInfo("Logit", "Logistic regression", LOGIT_FAMILY, supports_firth=True, supports_penalty=True)
MULTINOMIAL_LOGIT = ModelInfo("MNLogit", "Multinomial logistic regression", MultinomialFamily())
ORDERED_LOGIT = ModelInfo("OrderedLogit", "Ordinal logistic regression", OrdinalFamily())
CONDITIONAL_LOGIT = ModelInfo("ConditionalLogit", "Conditional logistic regression", ConditionalFamily())
LINEAR = ModelInfo("OLS", "Linear regression", GAUSSIAN_FAMILY, supports_penalty=True)

POISSON = ModelInfo(
    "Poisson",
    "Poisson regression",
    GLMFamily(distribution=PoissonDistribution(), link=LogLink, is_probability=False),
    supports_penalty=True,
    default_cov_type="HC0",  # model-based errors are wrong for binary outcomes and overdispersed counts
)


def _build_binomial_info(link: type[Link], title: str, name: str = "") -> ModelInfo:
    return ModelInfo(
        name or f"Binomial(link={link.name!r})", title, build_binomial_family(link), supports_penalty=True
    )


BINOMIAL_MODELS = frozendict(
    logit=LOGIT,
    probit=_build_binomial_info(ProbitLink, "Probit regression", "Probit"),
    cloglog=_build_binomial_info(ComplementaryLogLogLink, "Complementary log-log regression"),
    log=_build_binomial_info(LogLink, "Log-binomial regression"),
    identity=_build_binomial_info(IdentityLink, "Identity-link binomial regression"),
)


def _build_mixed_info(model: ModelInfo) -> ModelInfo:
    assert isinstance(model.family, GLMFamily)
    family = MixedFamily(conditional=model.family, is_probability=model.family.is_probability)
    return ModelInfo(f"{model.name} with random effects", f"Mixed-effects {model.inline_title}", family)


# Normal random effects are unbounded, so the log and identity links would give invalid probabilities.
MIXED_MODELS = frozendict(
    (model.name, _build_mixed_info(model))
    for model in (*BINOMIAL_MODELS.values(), POISSON)
    if model.family.predictor_bounds is None
)
MODELS = frozendict(
    (model.name, model)
    for model in (
        *BINOMIAL_MODELS.values(),
        POISSON,
        MULTINOMIAL_LOGIT,
        ORDERED_LOGIT,
        CONDITIONAL_LOGIT,
        LINEAR,
        *MIXED_MODELS.values(),
    )
)
