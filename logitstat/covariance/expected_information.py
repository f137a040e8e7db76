"""The expected information of a generalized linear model with a non-canonical link."""

from dataclasses import replace

from logitstat.families.glm import GLMFamily
from logitstat.linalg.block import Block
from logitstat.linalg.cholesky import InformationFactor
from logitstat.solvers.problem import Solution
from logitstat.utils.typing import Array
lazy from logitstat.solvers.gee import GEESolution


def use_expected_information(solution: Solution) -> tuple[Solution, int]:
    """Return the solution with the expected information, as in R's `glm`, and the boundary row count."""
    family = solution.family
    if not isinstance(family, GLMFamily) or family.is_canonical or isinstance(solution, GEESolution):
        return solution, 0

    def sum_block(block: Block) -> tuple[Array, int]:
        information = block.compute_gram(family.compute_information_weights(block, solution.params))
        return information, family.count_boundary_rows(block, solution.params)

    information, boundary_row_count = solution.source.map_reduce(sum_block)
    factor = InformationFactor(solution.restrict_to_free(information))
    return replace(solution, information_factor=factor), boundary_row_count
