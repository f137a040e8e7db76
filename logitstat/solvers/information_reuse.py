"""Quasi-Newton steps on an earlier information matrix, and the rule for computing it again.

The information costs more than the score. On large data its factorization is therefore reused, with secant
corrections, while that reaches the tolerance at a lower cost than Newton steps.
"""

from collections import deque

import numpy as np

from logitstat.linalg.cholesky import InformationFactor, Secant
from logitstat.solvers.convergence import SLOW_RATE, Progress
from logitstat.solvers.objective import Objective, ObjectiveValue
from logitstat.utils.typing import Array

MAX_SECANT_COUNT = 10
ASSUMED_FIRST_RATE = 0.01  # used before two decrements give a rate
STEPS_AFTER_REFRESH = 2.5  # iterations that usually remain after a refresh near the optimum
# A rare level can change its weights a lot while it adds little to the decrement. An exact information is
# therefore reused only if its step has a smaller decrement than this.
MAX_REUSE_DECREMENT = 10
MAX_REFRESH_DECREMENT = 100  # farther from the optimum, a new information would soon be outdated too


class StepModel:
    """The quadratic model of an objective: a factorized information, and the secants since it."""

    factor: InformationFactor

    def __init__(self, objective: Objective, initial_factor: InformationFactor | None) -> None:
        self.objective = objective
        self.secants: deque[Secant] = deque(maxlen=MAX_SECANT_COUNT)
        self.previous_decrement = np.inf
        self.was_exact = False
        if initial_factor is not None:
            self.factor = initial_factor

    def compute_step(self, point: Array, current: ObjectiveValue) -> tuple[Array, Progress]:
        if current.information is not None:
            self.factor = self.objective.factorize(current.information)
            if not self.objective.is_information_approximate:
                self.secants.clear()
        step, decrement = self.factor.compute_step(point, current.score, self.secants)
        progress = Progress(decrement, decrement / self.previous_decrement, self.was_exact)
        self.previous_decrement, self.was_exact = decrement or np.inf, current.information is not None
        return step, progress

    def add_secant(self, step: Array, score_decrease: Array) -> None:
        if not self.objective.is_quadratic:
            self.secants.append((step, score_decrease))

    def should_refresh(self, current: ObjectiveValue, progress: Progress) -> bool:
        """Return whether the next evaluation should compute the information."""
        objective, (decrement, rate, _) = self.objective, progress
        if objective.always_refresh or rate > SLOW_RATE:
            return True
        next_decrement = decrement * (rate or ASSUMED_FIRST_RATE)
        if objective.needs_final_information and next_decrement <= objective.tolerance / 2:
            return True
        if current.information is not None:
            return decrement > MAX_REUSE_DECREMENT and not objective.is_quadratic
        if decrement >= MAX_REFRESH_DECREMENT:
            return False
        # Refresh if score-only steps of the same total cost would not reach the tolerance.
        return decrement * rate ** (STEPS_AFTER_REFRESH + objective.information_cost) > objective.tolerance
