"""The SQL of a linear combination of a design's columns."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from sqlglot import exp

from logitstat.errors import DataError
from logitstat.export import sql_nodes as sql
from logitstat.export.bins_sql import translate_bins
from logitstat.export.expression_sql import ExpressionTranslator
from logitstat.export.singularities import find_singularities
from logitstat.export.sql_nodes import Node, UnsupportedExpressionError
from logitstat.formula.contrasts import Subterm
from logitstat.formula.design import Design
from logitstat.formula.expressions import Factor
from logitstat.formula.woe_calls import is_woe_call, parse_woe_call
from logitstat.utils.typing import Array


@contextmanager
def report_unsupported_term(name: str) -> Iterator[None]:
    try:
        yield
    except UnsupportedExpressionError as error:
        raise DataError(
            f"{name} has no SQL form, because it uses {error}. Compute it as a column, in the training data "
            "and in the table, and refit."
        ) from None


def combine_design_columns(design: Design, coefficients: Array) -> Node:
    """Return `X @ coefficients`. It is NULL where a factor has an unseen level."""
    parts = []
    for term in design.terms:
        start = term.start
        for subterm in term.subterms:
            values, column_count = _expand_contrasts(design, subterm, coefficients[start:])
            # Levels are tested first, and a basis comes last, where its columns merge into one expression.
            codings = [design.codings[name] for name in subterm.factors]
            order = sorted(
                range(len(codings)),
                key=lambda axis: (codings[axis].levels is None, codings[axis].column_count),
            )
            with report_unsupported_term(term.name):
                parts.append(
                    _combine_factors(
                        design, [subterm.factors[axis] for axis in order], values.transpose(order)
                    )
                )
            start += column_count
    return sql.make_sum(parts)


def _expand_contrasts(design: Design, subterm: Subterm, coefficients: Array) -> tuple[Array, int]:
    """Return the coefficient of each cell, with an axis for each factor, and the column count."""
    pairs = zip(subterm.factors, subterm.is_full_rank, strict=True)
    contrasts = [design.codings[name].get_sparse_entries(is_full_rank) for name, is_full_rank in pairs]
    shape = [contrast[-1] for contrast in contrasts]
    column_count = int(np.prod(shape))
    values = coefficients[:column_count].reshape(shape, order="F")  # the first factor varies fastest
    for axis, (rows, columns, entries, row_count, _) in enumerate(contrasts):
        moved = np.moveaxis(values, axis, -1)
        expanded = np.zeros((row_count, *moved.shape[:-1]))
        np.add.at(expanded, rows, np.moveaxis(moved[..., columns] * entries, -1, 0))
        values = np.moveaxis(expanded, 0, axis)
    return values, column_count


def _combine_factors(design: Design, names: Sequence[str], values: Array) -> Node:
    if not names:
        return sql.make_number(float(values))
    factor, levels = design.factors[names[0]], design.codings[names[0]].levels
    if levels is not None:
        value = ExpressionTranslator(design, factor.code).translate_expression()
        if factor.info.is_bare_column and value.kind == "label":  # blank text matches no level
            value = value._replace(node=sql.make_column(factor.info.columns[0]))
        pairs = zip(levels, values, strict=True)
        return sql.make_case(
            (value.build_level_test([level]), _combine_factors(design, names[1:], part))
            for level, part in pairs
        )
    if len(names) == 1:
        return combine_factor_columns(design, factor, values)
    return sql.make_sum(
        [
            sql.make_binary(
                exp.Mul,
                combine_factor_columns(design, factor, unit),
                _combine_factors(design, names[1:], part),
            )
            for unit, part in zip(np.eye(len(values)), values, strict=True)
        ]
    )


def combine_factor_columns(design: Design, factor: Factor, weights: Array) -> Node:
    if (call := parse_woe_call(factor.code)) is None:
        return ExpressionTranslator(design, factor.code).combine_columns(weights)
    pairs = zip(call.bins.woe, call.bins.is_empty, strict=True)
    return translate_bins(
        design,
        call,
        [exp.Null() if is_empty else sql.make_number(weights[0] * woe) for woe, is_empty in pairs],
    )


def generate_null_tests(design: Design, factor: Factor) -> Iterator[Node]:
    """Yield the conditions under which a factor is missing or undefined, but its SQL can have a value."""
    if not factor.info.is_bare_column and not is_woe_call(factor.code):
        translator = ExpressionTranslator(design, factor.code)
        with report_unsupported_term(factor.name):
            yield from translator.generate_missing_tests()
            yield from translator.generate_unseen_tests()
            yield from (item.condition for item in find_singularities(translator))
