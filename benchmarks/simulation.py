"""Simulated data frames with correlated, skewed columns on different scales."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Simulation:
    """The parameters of a frame, from which a case is described without generating any data.

    The predictors are numeric columns x0, x1, ... and one text factor g0, g1, ... for each entry of
    `level_counts`, with level frequencies proportional to `rank ** -level_exponent`. The outcomes are
    `y` (binary), `category` (five ordered classes), `latent` (continuous) and `event_count` (Poisson).
    `weight` holds frequency weights and `site` cluster labels.
    """

    row_count: int
    column_count: int
    level_counts: tuple[int, ...] = ()
    level_exponent: float = 0.5
    event_rate: float = 0.35
    seed: int = 0

    @property
    def predictors(self):
        numeric = [f"x{index}" for index in range(self.column_count)]
        return (*numeric, *(f"g{index}" for index in range(len(self.level_counts))))

    @property
    def data_bytes(self):
        return 8 * self.row_count * len(self.predictors)

    @property
    def label(self):
        if not self.level_counts:
            return f"{self.row_count:,} x {self.column_count:,}"
        factors = "1 factor" if len(self.level_counts) == 1 else f"{len(self.level_counts)} factors"
        return f"{self.row_count:,} x ({self.column_count} + {factors})"

    def build_formula(self, outcome="y"):
        return f"{outcome} ~ {' + '.join(self.predictors)}"

    def load_frame(self):
        return generate_frame(self)

    def load_arrays(self):
        """Return the outcome `(row_count,)` and the row-major design matrix, with its constant first."""
        frame = self.load_frame()
        design = np.column_stack([np.ones(len(frame)), frame[list(self.predictors)]])
        return frame["y"].to_numpy(), np.ascontiguousarray(design)


@lru_cache(maxsize=1)  # consecutive cases often share a frame
def generate_frame(simulation):
    row_count, column_count = simulation.row_count, simulation.column_count
    rng = np.random.default_rng([simulation.seed, row_count, column_count])
    common_factor, latent, columns = rng.normal(size=row_count), rng.logistic(size=row_count), {}
    for index in range(column_count):
        values = 0.5 * common_factor + rng.normal(size=row_count)
        values = np.exp(0.6 * values) if index % 3 == 1 else values
        latent += values * rng.normal() * 1.2 / np.sqrt(column_count)
        columns[f"x{index}"] = (values + 5 * (index % 4)) * 10.0 ** (index % 6 - 2)
    for index, level_count in enumerate(simulation.level_counts):
        frequencies = np.arange(1, level_count + 1) ** -simulation.level_exponent
        codes = rng.choice(level_count, row_count, p=frequencies / frequencies.sum())
        latent += 0.3 * rng.normal(size=level_count)[codes]
        labels = np.array([f"level {code:04}" for code in range(level_count)], dtype=object)
        columns[f"g{index}"] = labels[codes]
    columns["y"] = (latent > np.quantile(latent, 1 - simulation.event_rate)).astype(int)
    columns["category"] = np.digitize(latent, np.quantile(latent, [0.2, 0.4, 0.6, 0.8]))
    columns["latent"] = latent
    columns["weight"] = rng.integers(1, 5, row_count)
    columns["site"] = rng.integers(0, max(row_count // 200, 30), row_count)
    columns["event_count"] = rng.poisson(np.exp(0.25 * (latent - latent.mean())))
    return pd.DataFrame(columns)


def generate_matched_frame(simulation, stratum_size, events_per_stratum):
    """Return shuffled rows in matched sets, which the column `stratum` identifies."""
    frame = simulation.load_frame().assign(stratum=np.arange(simulation.row_count) // stratum_size)
    frame["y"] = (frame.groupby("stratum")["latent"].rank(ascending=False) <= events_per_stratum).astype(int)
    return frame.sample(frac=1, random_state=0, ignore_index=True)
