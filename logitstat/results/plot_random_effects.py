"""The values and labels of the plot of random effects."""

lazy from matplotlib.axes import Axes

from logitstat.estimation.estimate import Estimate
from logitstat.inference.distributions import compute_critical_value
from logitstat.inference.random_effects import require_modes
from logitstat.report.heading import format_outcome_note
from logitstat.report.plots.random_effects import draw_caterpillar
from logitstat.utils.formatting import format_confidence_level
from logitstat.utils.validation import validate_choice, validate_fraction


def plot_random_effects(
    estimate: Estimate, group: str | None, term: str | None, alpha: float, ax: Axes | None
) -> Axes:
    all_effects, layout = require_modes(estimate, "plot.random_effects()"), estimate.design.random_layout
    validate_fraction("alpha", alpha)
    group_index = _find_choice_index("group=", group, [grouping.name for grouping in layout.groupings])
    columns, effects = layout.get_columns(group_index), all_effects[group_index]
    index = _find_choice_index("term=", term, [layout.names[column] for column in columns])
    effect = layout.describe_column(columns[index]).removeprefix("the ")
    return draw_caterpillar(
        ax,
        [":".join(map(str, keys)) for keys in zip(*effects.labels, strict=True)],
        effects.modes[index],
        compute_critical_value(alpha) * effects.std_devs[index],
        (
            f"{effect[0].upper()}{effect[1:]} ({estimate.mixed_family.link.name} scale)",
            layout.groupings[group_index].name,
        ),
        f"{format_outcome_note(estimate)} Conditional modes with {format_confidence_level(alpha)} intervals.",
    )


def _find_choice_index(argument: str, value: str | None, choices: list[str]) -> int:
    if value is None:
        return 0
    validate_choice(argument, value, choices)
    return choices.index(value)
