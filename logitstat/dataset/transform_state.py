"""Fit each stateful transform on the training rows, and write its state into the factor's expression."""

import ast
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np

from logitstat.dataset.filtering import WEIGHT_ROLES, find_usable_rows, read_weights, require_numeric
from logitstat.errors import DataError, FormulaError, LogitstatError
from logitstat.formula.analysis import analyze_expression
from logitstat.formula.expressions import Factor, evaluate_expression, evaluate_factor
from logitstat.formula.functions import find_transform_calls, get_callee_name, get_reference_name, parse_code
from logitstat.formula.literals import format_literal
from logitstat.formula.outcome import Outcome, learn_outcome
from logitstat.formula.rowwise import is_rowwise
from logitstat.formula.spec import ModelSpec
from logitstat.formula.transform_input import TransformInput, TransformRows, TransformState
from logitstat.formula.transforms import TRANSFORM_ERRORS, Transform
from logitstat.frames.checks import quote_name
from logitstat.frames.columns import Column
from logitstat.frames.frame import Frame
from logitstat.utils.typing import Array

type FrameReducer = Callable[[Callable[[Frame], Any]], Any]
"""Applies a function to the frame of each partition, and merges the results."""


def fit_transforms(
    spec: ModelSpec,
    reduce_frames: FrameReducer,
    frame: Frame | None,
    fitted_factors: Mapping[str, Factor] = frozendict(),
) -> ModelSpec:
    """Return `spec` with the state of each transform, and with `is_rowwise` set on each factor.

    `frame` is all of the data if it is in memory, and otherwise None. `fitted_factors` are those that were
    already fitted on the same rows.
    """
    if all(factor.info.is_bare_column for factor in (*spec.factors.values(), *spec.roles.values())):
        return spec
    # Roles come first, because a transform of a predictor can use the outcome.
    fitter = TransformFitter(spec, reduce_frames, frame)
    spec = replace(spec, roles={role: fitter.fit_factor(factor) for role, factor in spec.roles.items()})
    fitter = replace(fitter, spec=spec)
    return replace(
        spec,
        factors={
            name: fitted_factors.get(name) or fitter.fit_factor(factor)
            for name, factor in spec.factors.items()
        },
    )


class _RoleRows(NamedTuple):
    """The mask of a partition's usable rows, and the outcome and weights on those rows."""

    mask: Array
    rows: TransformRows


@dataclass(frozen=True)
class TransformFitter:
    spec: ModelSpec
    reduce_frames: FrameReducer
    frame: Frame | None

    def fit_factor(self, factor: Factor) -> Factor:
        if factor.info.is_bare_column or factor in self.spec.fitted_factors:
            return factor
        if self.frame is not None and factor.name in self.frame.evaluated:
            return replace(factor, is_rowwise=False)
        if factor.info.has_transform:
            factor = replace(factor, code=self._fit_expression(factor))
        if factor.info.is_elementwise or factor.info.depends_on_other_rows:
            return replace(factor, is_rowwise=factor.info.is_elementwise)
        functions = self.spec.functions
        failure_count = self.reduce_frames(
            lambda frame: int(len(frame) > 0 and not is_rowwise(factor, frame, functions))
        )
        return replace(factor, is_rowwise=not failure_count)

    def _fit_expression(self, factor: Factor) -> str:
        tree = parse_code(factor.code)
        calls = list(find_transform_calls(tree))
        # A tensor product is centered as a whole, so its marginal bases are not.
        margins = {
            node
            for call, transform in calls
            if transform.is_variadic
            for argument in call.args
            for node in ast.walk(argument)
        }
        for call, transform in calls:
            if transform.accepts_levels and call is not tree:
                raise FormulaError(
                    f"{factor.text}: {get_callee_name(call)}(...) must be a whole factor, not part of an "
                    "expression."
                )
            input_count = len(call.args) if transform.is_variadic else 1
            should_center = transform.spans_intercept and self.spec.has_intercept and call not in margins
            try:
                state = self._fit_call(call, transform, input_count, should_center, factor.text)
            except LogitstatError:
                raise
            except TRANSFORM_ERRORS as error:
                raise FormulaError(f"{factor.text} cannot be computed: {error}.") from error
            call.args = call.args[:input_count]
            # A Name is unparsed verbatim, which avoids parsing the literal.
            call.keywords = [
                ast.keyword(name, ast.Name(str(format_literal(value)))) for name, value in state.items()
            ]
        return ast.unparse(tree)

    def _fit_call(
        self, call: ast.Call, transform: Transform, input_count: int, should_center: bool, text: str
    ) -> TransformState:
        input_codes = [ast.unparse(node) for node in call.args[:input_count]]
        if not input_codes:
            raise ValueError("the first argument must be a column")
        data = self.build_input(transform, input_codes, text)
        args = [self._evaluate_option(node, text) for node in call.args[input_count:]]
        kwargs = {str(keyword.arg): self._evaluate_option(keyword.value, text) for keyword in call.keywords}
        signature = inspect.signature(transform.fit)
        try:
            arguments = signature.bind(data, *args, **kwargs).arguments
        except TypeError as error:
            parameters = ", ".join(["x", *list(signature.parameters)[1:]])
            raise TypeError(f"{error}. The signature is {get_callee_name(call)}({parameters})") from None
        if should_center:
            arguments.setdefault("constraints", "center")
        return transform.fit(**arguments)

    def _evaluate_option(self, node: ast.expr, text: str) -> object:
        """Evaluate an argument such as `df=4`, or `knots=x.quantile([0.3, 0.6])`."""
        code = ast.unparse(node)
        names = analyze_expression(code).columns
        columns = {name: self._require_frame(text).get_column(name) for name in names}
        return evaluate_expression(code, columns, self.spec.functions, text)

    def _require_frame(self, text: str) -> Frame:
        if self.frame is None:
            raise DataError(
                f"{text} requires exact quantiles, which cannot be computed by partitions. Pass numbers "
                "instead: knots=[10, 20, 30] for a spline, edges=[10, 20, 30] for encode_woe, x.fillna(20) "
                "or x.clip(10, 30). ddf['x'].quantile([...]).compute() estimates them."
            )
        return self.frame

    def build_input(self, transform: Transform, input_codes: Sequence[str], text: str) -> TransformInput:
        """Return the training rows for one call of `transform`. `text` names the factor in messages."""
        spec, outcome = self.spec, self._outcome if transform.uses_outcome else None
        if outcome is not None and outcome.kind not in ("binary", "trials"):
            raise DataError(f"{text} requires a binary outcome, or events out of trials.")
        read_inputs = partial(_read_transform_rows, spec, transform, input_codes, text)
        all_rows = None
        if self.frame is not None:
            if outcome not in self._role_rows:
                self._role_rows[outcome] = _read_role_rows(spec, outcome, self.frame)
            all_rows = read_inputs(self._role_rows[outcome], self.frame)

        def map_reduce(function: Callable[[TransformRows], Any]) -> Any:
            def apply_to_frame(frame: Frame) -> Any:
                rows = all_rows or read_inputs(_read_role_rows(spec, outcome, frame), frame)
                return function(rows) if len(rows.inputs[0]) else None

            if (result := self.reduce_frames(apply_to_frame)) is None:
                raise DataError(f"{text} cannot be computed, because no row is complete.")
            return result

        def collect_rows() -> TransformRows:
            self._require_frame(text)
            return map_reduce(lambda rows: rows)

        column_name = get_reference_name(parse_code(input_codes[0]), "Q")
        name = f"The input of {text}" if column_name is None else quote_name(column_name)
        return TransformInput(map_reduce, collect_rows, name)

    @cached_property
    def _role_rows(self) -> dict[Outcome | None, _RoleRows]:
        """The roles of the frame in memory, which every transform shares."""
        return {}

    @cached_property
    def _outcome(self) -> Outcome:
        spec = self.spec
        name, kind = spec.roles["outcome"].name, spec.options.outcome_kind
        if kind in ("number", "trials"):
            return Outcome(name, kind)

        def count_classes(frame: Frame) -> tuple[list[tuple[bool, bool]], dict[Any, float]]:
            column = _evaluate_outcome(spec, frame).take_rows(_find_training_rows(spec, frame)).to_levels()
            return [(column.kind == "category", column.is_ordered)], column.count_levels()

        flags, counts = self.reduce_frames(count_classes)
        is_categorical, is_ordered = flags[0]
        return learn_outcome(name, kind, counts, is_categorical, is_ordered, spec.options.outcome_choice)


def _find_training_rows(spec: ModelSpec, frame: Frame) -> Array:
    mask = find_usable_rows(frame, spec.factors.values(), spec.roles, spec.functions).kept_mask
    return np.ones(len(frame), dtype=bool) if mask is None else mask


def _evaluate_outcome(spec: ModelSpec, frame: Frame) -> Column:
    return evaluate_factor(spec.roles["outcome"], frame, spec.functions)


def _read_role_rows(spec: ModelSpec, outcome: Outcome | None, frame: Frame) -> _RoleRows:
    mask = _find_training_rows(spec, frame)
    weights: dict[str, Any] = {
        role: read_weights(role, spec.roles[role], frame)[mask].astype(float)
        for role in WEIGHT_ROLES
        if role in spec.roles
    }
    y = None if outcome is None else outcome.encode_column(_evaluate_outcome(spec, frame).take_rows(mask))
    return _RoleRows(mask, TransformRows((), y, **weights))


def _read_transform_rows(
    spec: ModelSpec,
    transform: Transform,
    input_codes: Sequence[str],
    text: str,
    roles: _RoleRows,
    frame: Frame,
) -> TransformRows:
    columns = [evaluate_factor(Factor(code, code, text), frame, spec.functions) for code in input_codes]
    if transform.accepts_levels:
        column = columns[0] if roles.mask.all() else columns[0].take_rows(roles.mask)
        if column.values.ndim > 1:
            raise ValueError("its input must be one column")
        return roles.rows._replace(inputs=(column.values,), column=column)
    inputs = [require_numeric(f"The input of {text}", "it", column).values for column in columns]
    if not transform.is_variadic and transform.basis and inputs[0].ndim > 1:
        raise ValueError("its input must be one column")
    mask = transform.find_valid_rows(inputs) & roles.mask
    is_valid = mask[roles.mask]
    fields = roles.rows._asdict()
    selected = {name: values[is_valid] for name, values in fields.items() if isinstance(values, np.ndarray)}
    return TransformRows(
        tuple(np.asarray(values[mask], dtype=float) for values in inputs), **cast("Any", selected)
    )
