"""Display text for variables and levels: the forms of `labels=`, and the default text of a level."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from logitstat.errors import DataError
from logitstat.frames.frame import read_variable_labels
from logitstat.inference.fitted_model import FittedModel
from logitstat.inference.variable_design import VariableDesign
from logitstat.utils.typing import Label
from logitstat.utils.validation import validate_choice

type Labels = Mapping[Any, str]
"""Display text for a variable or the outcome, by name, and for a level, by `(name, level)`."""

type LabelArgument = Mapping[Any, str | Mapping[Any, str]] | None
"""`Labels`, in which a variable can also have a dict from its levels to their text."""

NO_LABELS: Labels = frozendict()

_LIMIT = r"[-+]?(?:[Ii]nf|\d+\.?\d*(?:e[-+]?\d+)?)"
_BIN = re.compile(rf"(?:[^(\[]+ in )?([(\[])({_LIMIT}), ?({_LIMIT})([)\]])")
_WHOLE_NUMBER = re.compile(r"-?\d+\.0")


def format_level(level: Label) -> str:
    """Return "200 to 400" for the bin "(200.0, 400.0]", ">400" for "(400.0, inf]", and "2" for 2.0."""
    text = str(level)
    if not (match := _BIN.fullmatch(text)):
        return text.removesuffix(".0") if _WHOLE_NUMBER.fullmatch(text) else text
    opening, lower, upper, closing = map(format_level, match.groups())
    if lower.lower() == "-inf":
        return f"{'≤' if closing == ']' else '<'}{upper}"
    if upper.lower().endswith("inf"):
        return f"{'≥' if opening == '[' else '>'}{lower}"
    return f"{lower} to {upper}"


def describe_bin_limits(levels: Collection[Label]) -> list[str]:
    """Return a footnote on the closed side of the bins among `levels`, which `format_level` omits."""
    sides = {match[4] for level in levels if (match := _BIN.fullmatch(str(level)))}
    if len(sides) != 1:
        return ["Some ranges include their lower limit, and others their upper limit."] if sides else []
    return [f"Each range includes its {'upper' if ']' in sides else 'lower'} limit."]


def get_name_label(labels: Labels, name: str) -> str:
    return labels.get(name, name)


def get_level_label(labels: Labels, name: str, level: Label) -> str:
    """`labels` is a result of `resolve_labels`, so the key `("rank", 2)` matches the level "2.0"."""
    text = format_level(level)
    return labels.get((name, text), _relabel_condition(labels, name, text))


def format_condition(labels: Labels, name: str, condition: str) -> str:
    """Apply the labels to a condition on the variable `name`, such as "sex = 1" or "age > 65"."""
    level = condition.removeprefix(f"{name} = ")
    if level == condition and not _BIN.fullmatch(level) and (name, level) not in labels:
        return _relabel_condition(labels, name, condition)
    text = get_level_label(labels, name, level)
    is_range = text.startswith((*"<>≤≥",)) or (_BIN.fullmatch(level) and text == format_level(level))
    return f"{get_name_label(labels, name)}{' ' if is_range else ' = '}{text}"


def _relabel_condition(labels: Labels, name: str, text: str) -> str:
    """Replace `name` at the start of a condition such as "age > 65". Other text is unchanged."""
    is_condition = text.startswith((f"{name} <", f"{name} >", f"{name} =", f"{name} !=", f"{name} in "))
    return get_name_label(labels, name) + text.removeprefix(name) if is_condition else text


def resolve_labels(
    labels: LabelArgument, defaults: Mapping[str, str], levels: Mapping[str, Collection[Label]]
) -> Labels:
    """Return `defaults` updated by `labels`, with each level's text under `(name, format_level(level))`.

    One dict can describe a whole data set, so other columns and unused levels are ignored. It is an error
    if none of a variable's labeled levels is among its `levels`.
    """
    if not isinstance(labels, Mapping | None):
        raise DataError("labels must be a dict, as in labels={'age': 'Age', 'sex': {'f': 'Female'}}.")
    resolved: dict[Any, str] = dict(defaults)
    labeled_levels: dict[str, list[str]] = {}
    for key, value in (labels or {}).items():
        if isinstance(key, tuple) and len(key) == 2:
            key, value = key[0], {key[1]: str(value)}
        if isinstance(value, Mapping):
            resolved |= {(key, format_level(level)): str(text) for level, text in value.items()}
            labeled_levels.setdefault(key, []).extend(map(format_level, value))
        elif value is not None:
            resolved[key] = str(value)
    for name, texts in labeled_levels.items():
        choices = dict.fromkeys(map(format_level, levels.get(name, ())))
        if texts and choices and choices.keys().isdisjoint(texts):
            validate_choice(f"level of {name}", texts[0], choices)
    return resolved


def resolve_model_labels(fitted: FittedModel, labels: LabelArgument, data: object = None) -> Labels:
    """The defaults are the variable labels of the training data, and those of `data`."""
    design = fitted.estimate.design
    levels: dict[str, Collection[Label]] = {name: item.labels for name, item in fitted.variables.items()}
    return resolve_labels(
        labels,
        design.variable_labels | read_variable_labels(data),
        levels | {design.outcome.name: design.outcome.labels},
    )


def label_coefficients(
    fitted: FittedModel, variables: Collection[str] | None, labels: Labels
) -> dict[str, str]:
    """Return the text of each coefficient, or of those whose term contains one of `variables`."""
    estimate, design = fitted.estimate, fitted.estimate.design
    variable_design, texts = VariableDesign(design, fitted.variables), {}
    terms = {column: term for term in design.predictors for column in term.columns}
    for full_name, name, column in zip(
        estimate.full_names, estimate.names, estimate.coefficient_columns.tolist(), strict=True
    ):
        term = terms.get(column)
        term_variables = variable_design.get_term_variables([term] if term else [])
        if variables is not None and not any(variable in variables for variable in term_variables):
            continue
        text = name
        if term and len(term_variables) == len(term.factors) == 1:
            variable, level = term_variables[0], name.removeprefix(term.name)[1:-1].removeprefix("T.")
            is_labeled = variable in labels or (variable, format_level(level)) in labels
            if is_labeled and design.factors[term.factors[0]].info.is_bare_column:
                text = get_name_label(labels, variable)
                text += f": {get_level_label(labels, variable, level)}" if level else ""
        texts[full_name] = full_name.removesuffix(name) + text
    return texts
