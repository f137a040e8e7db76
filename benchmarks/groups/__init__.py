"""The groups of cases. Each module's `generate_cases` describes its cases without building their data."""

from importlib import import_module

GROUP_NAMES = (
    "headline",
    "real_large",
    "real_small",
    "interfaces",
    "difficult_inputs",
    "robust_errors",
    "survey",
    "models",
    "links",
    "clustered",
    "prediction",
    "postestimation",
    "refitting",
    "validation",
    "imputation",
    "paper",
    "separation",
    "scorecards",
    "import_time",
    "scaling",
)


def list_cases(group_name):
    return list(import_module(f"groups.{group_name}").generate_cases())
