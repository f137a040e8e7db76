"""The SELECT statement that scores a table with a model or a scorecard."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
lazy from sqlglot import exp
lazy from sqlglot.dialects import DIALECTS

from logitstat.errors import DataError
from logitstat.estimation.estimate import Estimate
from logitstat.estimation.separation_note import build_separation_advice
from logitstat.families.glm import BOUNDARY_TOLERANCE, GLMFamily
from logitstat.formula.spec import get_role_column_name, require_rowwise
from logitstat.scorecard.points import PointsTable
from logitstat.utils.imports import import_optional
from logitstat.utils.validation import validate_choice
lazy from logitstat.export import sql_nodes as sql
lazy from logitstat.export.bins_sql import translate_bins
lazy from logitstat.export.predictor_sql import (
    combine_design_columns,
    combine_factor_columns,
    generate_null_tests,
    report_unsupported_term,
)

MAX_EXPONENT = 700  # PostgreSQL raises an error where EXP overflows or underflows
MAX_LOG_EXPONENT = 6.5  # the same limit for the inner exponential of the complementary log-log link

# sqlglot's own default spells the standard's DOUBLE PRECISION as DOUBLE. The functions and types
# used here have their standard spelling in PostgreSQL.
_ANSI_GENERATOR = "postgres"


def export_model(estimate: Estimate, table: str, dialect: str) -> str:
    import_optional("sqlglot")
    design, family = estimate.design, estimate.family
    if not isinstance(family, GLMFamily):
        raise DataError(
            f"export_sql() requires one prediction from each row alone, which {estimate.model.name} lacks."
        )
    if family.link.name not in _INVERSE_LINKS:
        raise DataError(f"The {family.link.name} link has no inverse in standard SQL. Use the logit link.")
    if estimate.is_separated:
        advice = build_separation_advice(estimate, ["merge the levels that predict perfectly"])
        raise DataError(f"The model has infinite coefficients, which have no SQL form. {advice}")
    offsets = [design.roles["offset"]] if "offset" in design.roles else []
    if any(offset.info.columns == (get_role_column_name("offset"),) for offset in offsets):
        raise DataError(
            "The offset was passed by value, so it has no SQL form. Pass its column's name, and refit."
        )
    factors = [*design.factors.values(), *offsets]
    require_rowwise(factors, "scoring in SQL")

    eta = combine_design_columns(design, estimate.params)
    for offset in offsets:
        with report_unsupported_term(offset.name):
            eta = sql.make_sum([eta, combine_factor_columns(design, offset, np.ones(1))])
    mean = _INVERSE_LINKS[family.link.name](eta)
    null_tests = [test for factor in factors for test in generate_null_tests(design, factor)]
    null_tests += _generate_empty_cell_tests(estimate)
    if family.is_probability and family.link.probability_bounds:
        bounds = zip((exp.LT, exp.GT), family.link.probability_bounds, (-1, 1), strict=True)
        null_tests += [
            sql.make_binary(operator, eta, sql.make_number(bound + sign * BOUNDARY_TOLERANCE))
            for operator, bound, sign in bounds
            if np.isfinite(bound)
        ]
    if null_tests:
        mean = sql.make_case(
            [(sql.chain_operands(exp.Or, list(dict.fromkeys(null_tests))), exp.Null())], mean
        )
    return _render_select({"probability" if family.is_probability else "prediction": mean}, table, dialect)


def export_scorecard(points_table: PointsTable, table: str, dialect: str) -> str:
    import_optional("sqlglot")
    log_odds = [sql.make_number(points_table.intercept)]
    points: list[sql.Node] = []
    for characteristic in points_table.characteristics:
        with report_unsupported_term(characteristic.term.name):
            for parts, values in ((log_odds, characteristic.log_odds), (points, characteristic.points)):
                parts.append(
                    translate_bins(
                        points_table.design, characteristic.call, list(map(sql.make_literal, values.tolist()))
                    )
                )
    columns = {"probability": _make_logistic(sql.make_sum(log_odds)), "points": sql.make_sum(points)}
    return _render_select(columns, table, dialect)


def _generate_empty_cell_tests(estimate: Estimate) -> Iterator[sql.Node]:
    """A row that violates the relation of an aliased level is in a cell that had no training rows."""
    design = estimate.design
    columns = {column for term in design.terms if design.is_categorical(term) for column in term.columns}
    for column, relation, tolerance in zip(
        estimate.aliased_columns, estimate.relations, estimate.relation_tolerances, strict=True
    ):
        if column in columns:
            residual = exp.Abs(this=combine_design_columns(design, relation))
            yield sql.make_binary(exp.GT, residual, sql.make_number(tolerance))


def _make_exponential(node: sql.Node) -> sql.Node:
    return exp.Exp(this=sql.make_double(node))


def _make_logistic(eta: sql.Node) -> sql.Node:
    denominator = sql.make_sum([sql.make_number(1), _make_exponential(sql.make_product(-1, eta))])
    return sql.make_binary(exp.Div, sql.make_number(1), denominator)


def _clip_exponent(eta: sql.Node, upper: float = MAX_EXPONENT) -> sql.Node:
    return sql.make_clip(eta, sql.make_number(-MAX_EXPONENT), sql.make_number(upper))


def _invert_cloglog(eta: sql.Node) -> sql.Node:
    hazard = _make_exponential(_clip_exponent(eta, MAX_LOG_EXPONENT))
    return sql.make_binary(exp.Sub, sql.make_number(1), _make_exponential(sql.make_product(-1, hazard)))


_INVERSE_LINKS: frozendict[str, Callable[[sql.Node], sql.Node]] = frozendict(
    logit=lambda eta: _make_logistic(_clip_exponent(eta)),
    cloglog=_invert_cloglog,
    log=lambda eta: _make_exponential(_clip_exponent(eta)),
    identity=lambda eta: eta.copy(),
)


def _render_select(columns: Mapping[str, sql.Node], table: str, dialect: str) -> str:
    validate_choice("dialect=", dialect, ["ansi", *(name.lower() for name in DIALECTS)])
    if not isinstance(table, str) or not all(parts := table.split(".")) or len(parts) > 3:
        raise DataError(f"table must be 'name', 'schema.name' or 'catalog.schema.name', not {table!r}.")
    identifiers = [exp.to_identifier(part, quoted=True) for part in reversed(parts)]
    alias = exp.to_identifier(sql.TABLE_ALIAS)
    source = exp.Table(
        **dict(zip(("this", "db", "catalog"), identifiers, strict=False)), alias=exp.TableAlias(this=alias)
    )
    outputs = [exp.Alias(this=node, alias=exp.to_identifier(name)) for name, node in columns.items()]
    query = exp.Select(expressions=[exp.Column(this=exp.Star(), table=alias.copy()), *outputs]).from_(
        source, copy=False
    )
    return query.sql(_ANSI_GENERATOR if dialect == "ansi" else dialect, pretty=True, copy=False)
