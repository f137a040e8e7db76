"""Growth of the running time: logitstat on a large problem against logitstat on a smaller one."""

import pandas as pd
from fit_cases import MAX_MEMORY_RATIO
from records import Case, Task
from simulation import Simulation

import logitstat as ls


def create_row_count_case():
    """Allow 12 times the duration for 10 times the rows."""
    simulation = Simulation(10_000_000, 20)
    formula = simulation.build_formula()

    def fit_model(frame):
        return ls.Logit(formula, frame).fit(disp=0)

    return Case(
        f"Logit {simulation.label}",
        1 / 12,
        simulation.load_frame,
        Task(fit_model),
        {"logitstat, 1,000,000 rows": Task(fit_model, lambda frame: frame[:1_000_000].copy())},
        data_bytes=simulation.data_bytes,
        max_memory_ratio=MAX_MEMORY_RATIO,
    )


def create_class_count_case():
    """Allow quadratic growth: 9 times the duration for 3 times the classes."""
    simulation = Simulation(10_000, 10)
    formula = simulation.build_formula("category")

    def create_task(class_count):
        def fit_model(frame):
            categories = pd.qcut(frame["latent"], class_count, labels=False)
            return ls.MNLogit(formula, frame.assign(category=categories)).fit(disp=0)

        return Task(lambda result: result.marginal_effects(), fit_model, prepare_each_run=True)

    name = f"MNLogit marginal_effects, {simulation.label}, 30 classes"
    peers = {"logitstat, 10 classes": create_task(10)}
    return Case(name, 1 / 9, simulation.load_frame, create_task(30), peers)


def generate_cases():
    yield create_class_count_case()
    yield create_row_count_case()
