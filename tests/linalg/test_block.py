"""Each product of Block against the same product of the dense matrix."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag

from logitstat.linalg.block import Block, ColumnMap
from logitstat.linalg.coded_factors import CodedFactors


def generate_block(seed, row_count=60):
    """Return a block with dense columns and contrast-coded factors, and its `(row, column)` matrix."""
    rng = np.random.default_rng(seed)
    dense = rng.normal(size=(rng.integers(1, 7), row_count))
    has_values, parts, stored, contrasts = rng.random() < 0.3, [], [dense.T], [np.eye(len(dense))]
    for level_count in rng.choice([2, 3, 5, 12, 160], rng.integers(0, 6)):
        codes = rng.integers(0, level_count, row_count)
        values = rng.normal(size=row_count) if has_values and rng.random() < 0.5 else None
        parts.append((codes, values, level_count))
        stored.append(np.eye(level_count)[codes] * (1 if values is None else values[:, None]))
        contrast = np.eye(level_count)[:, 1:]
        contrast[0] = rng.choice([0, -1])  # treatment or sum coding
        contrasts.append(contrast)
    if not parts:
        return Block((dense,)), dense.T
    matrix = block_diag(*contrasts)
    matrix = matrix[:, rng.permutation(matrix.shape[1])]
    column_map = ColumnMap(*np.nonzero(matrix), matrix[matrix != 0], matrix.shape)
    block = Block((dense[:1], dense[1:]), CodedFactors.from_parts(parts), column_map)
    return block, np.hstack(stored) @ matrix


SEEDS = st.integers(0, 10**6)


@given(SEEDS)
def test_products_equal_dense_products(seed):
    block, x = generate_block(seed)
    rng = np.random.default_rng(seed)
    coefficients, values = rng.normal(size=(3, x.shape[1])), rng.normal(size=(2, len(x)))
    assert_allclose(block.to_dense(), x.T, atol=1e-14)
    assert_allclose(block.multiply_vector(coefficients), coefficients @ x.T, atol=1e-11)
    assert_allclose(block.multiply_vector(coefficients[0]), x @ coefficients[0], atol=1e-11)
    assert_allclose(block.multiply_transpose(values), values @ x, atol=1e-11)
    matrix = coefficients.T @ coefficients
    assert_allclose(block.compute_quadratic_forms(matrix), ((x @ matrix) * x).sum(axis=1), atol=1e-9)
    for exponent in (1, 2, 4):
        assert_allclose(block.sum_column_powers(exponent, values[0]), values[0] @ x**exponent, atol=1e-9)
    groups = rng.integers(0, 4, len(x))
    expected_sums = x.T @ (np.eye(4)[groups] * values[0][:, None])
    assert_allclose(block.sum_by_group(values[0], groups, 4), expected_sums, atol=1e-11)


@given(SEEDS)
def test_gram_accepts_weights_of_either_sign(seed):
    block, x = generate_block(seed)
    weights = np.random.default_rng(seed).normal(size=len(x))
    assert_allclose(block.compute_gram(None), x.T @ x, atol=1e-11)
    for row_weights in (weights, np.abs(weights)):
        assert_allclose(block.compute_gram(row_weights), x.T * row_weights @ x, atol=1e-11)


@pytest.mark.parametrize("seed", range(4))
def test_chunked_transpose_product_includes_remaining_rows(seed):
    block, x = generate_block(seed, row_count=5003)
    values = np.random.default_rng(seed).normal(size=(1, len(x)))
    assert_allclose(block.multiply_transpose(values), values @ x, atol=1e-10)


@given(SEEDS)
def test_take_rows_selects_columns_and_row_data(seed):
    block, x = generate_block(seed)
    block = replace(block, y=np.arange(len(x)))
    for rows in (slice(5, 20), np.array([7, 3, 3, 59])):
        subset = pickle.loads(pickle.dumps(block.take_rows(rows)))
        assert_allclose(subset.to_dense(), x[rows].T, atol=1e-14)
        assert_array_equal(subset.y, block.y[rows])


@given(SEEDS)
def test_replace_columns_overwrites_and_appends(seed):
    (block, x), (new_block, new_x) = generate_block(seed), generate_block(seed + 1)
    columns = np.append(0, x.shape[1] + np.arange(new_x.shape[1] - 1))
    expected = np.hstack([new_x[:, :1], x[:, 1:], new_x[:, 1:]])
    assert_allclose(block.replace_columns(columns, new_block).to_dense(), expected.T, atol=1e-14)


@given(SEEDS)
def test_zero_other_columns_keeps_column_indices(seed):
    block, x = generate_block(seed)
    is_kept = np.random.default_rng(seed).random(x.shape[1]) < 0.5
    expected = x * is_kept
    gram = block.zero_other_columns(np.flatnonzero(is_kept)).compute_gram(None)
    assert_allclose(gram, expected.T @ expected, atol=1e-11)


@given(SEEDS)
def test_exact_ties_gives_equal_rows_equal_products(seed):
    block, x = generate_block(seed)
    repeated = replace(block, exact_ties=True).take_rows(np.arange(1003) % 7)
    products = repeated.multiply_vector(np.random.default_rng(seed).normal(size=x.shape[1]))
    assert_array_equal(products, products[np.arange(1003) % 7])
