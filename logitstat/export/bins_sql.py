"""The SQL that assigns each row to a bin of `encode_woe` or of a scorecard."""

from collections.abc import Sequence

import numpy as np
from sqlglot import exp

from logitstat.export import sql_nodes as sql
from logitstat.export.expression_sql import ExpressionTranslator
from logitstat.export.singularities import find_singularities
from logitstat.export.sql_nodes import Node
from logitstat.export.sql_value import SqlValue
from logitstat.formula.design import Design
from logitstat.formula.woe_bins import Bins
from logitstat.formula.woe_calls import WoeCall
from logitstat.frames.columns import read_numbers


def translate_bins(design: Design, call: WoeCall, results: Sequence[Node]) -> Node:
    """Return the entry of `results` for each row's bin, as `assign_bins` chooses it."""
    translator, bins = ExpressionTranslator(design, call.input_code), call.bins
    value = translator.translate_expression()
    branches: list[tuple[Node, int | None]] = [
        (test, bins.unseen_index) for test in translator.generate_unseen_tests()
    ]
    if not translator.info.is_bare_column:
        branches += [(test, bins.missing_index) for test in translator.generate_missing_tests()]
    branches += [(item.condition, _find_bin(bins, item.value)) for item in find_singularities(translator)]
    branches.append((value.build_missing_test(), bins.missing_index))
    if translator.info.is_bare_column and value.kind == "label":  # blank text is already handled
        value = SqlValue(sql.make_column(translator.info.columns[0]), "label")
    special_values = enumerate(bins.special_values, bins.regular_count)
    branches += [(value.build_level_test([special_value]), index) for index, special_value in special_values]
    if bins.groups is not None:
        branches += [(value.build_level_test(group), index) for index, group in enumerate(bins.groups)]
    else:
        edges = reversed(list(enumerate(bins.edges, 1)))
        branches += [(value.build_bound_test(edge), index) for index, edge in edges]
    default = results[0 if bins.groups is None else bins.unseen_index]
    clauses = [(test, exp.Null() if index is None else results[index].copy()) for test, index in branches]
    return sql.make_case(clauses, default.copy())


def _find_bin(bins: Bins, value: float | None) -> int | None:
    return None if value is None else int(bins.assign_rows(read_numbers(np.array([value])))[0])
