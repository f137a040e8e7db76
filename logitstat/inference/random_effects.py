"""The conditional modes of a mixed model, as tables and in predictions."""

from dataclasses import replace
from typing import Literal, get_args

import numpy as np
import pandas as pd

from logitstat.dataset.groupings import match_levels
from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.metadata import GroupEffects
from logitstat.families.mixed import add_random_effects
from logitstat.frames.frame import Frame
from logitstat.linalg.block import Block
from logitstat.utils.typing import Array
from logitstat.utils.validation import validate_choice
lazy from logitstat.inference.variance_components import require_random_effects

type RandomEffectsMode = Literal["conditional", "marginal", "zero"]

STD_DEV_SUFFIX = "_std_dev"


def require_modes(estimate: Estimate, task: str, alternative: str = "") -> tuple[GroupEffects, ...]:
    if not (effects := require_random_effects(estimate, task).effects):
        raise DataError(
            f"{task} requires the effects of the groups, which this model was saved without. Save it with "
            f"include_random_effects=True{alternative}."
        )
    return effects


def tabulate_random_effects(estimate: Estimate) -> dict[str, pd.DataFrame]:
    """Return a frame for each grouping, with the modes of its columns and then their standard deviations."""
    design, layout, tables = estimate.design, estimate.design.random_layout, {}
    for index, effects in enumerate(require_modes(estimate, "random_effects")):
        grouping = layout.groupings[index]
        names = [layout.names[column] for column in layout.get_columns(index)]
        levels = pd.MultiIndex.from_arrays(
            effects.labels, names=[design.roles[role].name for role in grouping.roles]
        )
        tables[grouping.name] = pd.DataFrame(
            np.vstack([effects.modes, effects.std_devs]).T,
            levels if levels.nlevels > 1 else levels.get_level_values(0),
            [*names, *(name + STD_DEV_SUFFIX for name in names)],
        ).sort_index()
    return tables


def resolve_mode(
    estimate: Estimate, mode: RandomEffectsMode | None, default: RandomEffectsMode
) -> RandomEffectsMode:
    """Validate `random_effects=`. A model without random effects gets "marginal", which changes nothing."""
    if mode is None:
        return default if estimate.mixed else "marginal"
    validate_choice("random_effects=", mode, get_args(RandomEffectsMode.__value__))
    if estimate.mixed is None:
        raise DataError("random_effects= requires a random term in the formula, as in y ~ x + (1 | group).")
    return mode


def condition_block(
    estimate: Estimate, block: Block, frame: Frame, row_indices: Array | None, mode: RandomEffectsMode
) -> Block:
    """Move the known random effects to the offset. The family integrates over the columns that remain.

    `block` holds the rows of `frame` at `row_indices`, or all of them.
    """
    if mode == "zero":
        return replace(block, random_design=np.zeros_like(block.random_design))
    design, layout = estimate.design, estimate.design.random_layout
    row_effects = np.zeros(block.random_design.shape)
    is_unseen = np.zeros(block.random_design.shape, dtype=bool)
    all_effects = require_modes(estimate, "A conditional prediction", ", or pass random_effects='marginal'")
    for index, effects in enumerate(all_effects):
        levels = match_levels(design, layout.groupings[index], effects.labels, frame)
        levels, columns = levels if row_indices is None else levels[row_indices], layout.get_columns(index)
        row_effects[columns] = np.where(levels < 0, 0.0, effects.modes[:, levels])
        is_unseen[columns] = levels < 0
    return replace(add_random_effects(block, row_effects), random_design=block.random_design * is_unseen)
