"""The registry of stateful transforms, such as center(x) and ns(x, df=4).

`fit` returns keyword arguments, which are written into the factor's expression. `apply` needs only those,
so it gives the same values on new rows, on partitions and in a loaded model.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np
import patsy
from numpy.typing import ArrayLike

from logitstat.formula import polynomials, quantile_transforms, splines, woe
from logitstat.formula.transform_input import TransformState
from logitstat.utils.typing import Array

TRANSFORM_ERRORS = (TypeError, ValueError, IndexError, patsy.PatsyError)


@dataclass(frozen=True)
class Transform:
    """A function of columns, with state that is fitted on the training rows.

    Attributes
    ----------
    fit : callable
        `fit(data: TransformInput, *args, **kwargs)` returns the state. The arguments after `data` are
        those that the formula passes after the inputs.
    apply : callable
        `apply(*inputs, **state)` returns `(row_count,)` or `(row_count, column_count)`.
    basis : {"spline", "polynomial"} or None
        The kind of basis, if the coefficient of one output column has no interpretation of its own.
    is_linear : bool
        The output is `a + b * x`.
    accepts_missing : bool
        Rows with a missing input are kept, and reach `fit` and `apply` as NaN. Otherwise they give NaN.
    accepts_levels : bool
        The input is a Column of any kind, and every row is valid. The call must be a whole factor.
    uses_outcome : bool
        `fit` reads `TransformRows.outcome`, which costs one more pass.
    is_variadic : bool
        Every positional argument is an input. Otherwise only the first is.
    spans_intercept : bool
        The basis contains the constant, so it gets `constraints="center"` in a model with an intercept.
    """

    fit: Callable[..., TransformState]
    apply: Callable[..., Array]
    basis: Literal["spline", "polynomial"] | None = None
    is_linear: bool = False
    accepts_missing: bool = False
    uses_outcome: bool = False
    is_variadic: bool = False
    spans_intercept: bool = False
    accepts_levels: bool = False

    def __call__(self, *inputs: ArrayLike, **state: object) -> Array:
        """Apply the transform to float64 inputs, under its missing-value rule."""
        arrays = [np.asarray(values, dtype=float) for values in inputs]
        is_valid = self.find_valid_rows(arrays)
        if is_valid.all():
            return self.apply(*arrays, **state)
        output = self.apply(*(np.where(is_valid, values.T, 0.0).T for values in arrays), **state)
        return np.where(is_valid, output.T, np.nan).T

    def find_valid_rows(self, inputs: Sequence[Array]) -> Array:
        """Return the mask of the rows that `fit` and `apply` accept, `(row_count,)`."""
        matrix = np.column_stack(inputs)
        return (~np.isinf(matrix) if self.accepts_missing else np.isfinite(matrix)).all(axis=1)


_STANDARDIZE = Transform(polynomials.fit_standardize, polynomials.apply_standardize, is_linear=True)

TRANSFORMS = frozendict(
    center=Transform(polynomials.fit_center, polynomials.apply_center, is_linear=True),
    standardize=_STANDARDIZE,
    scale=_STANDARDIZE,
    poly=Transform(polynomials.fit_polynomial, polynomials.apply_polynomial, "polynomial"),
    bs=Transform(splines.fit_b_spline, splines.apply_b_spline, "spline"),
    ns=Transform(splines.fit_natural_spline, splines.apply_natural_spline, "spline"),
    rcs=Transform(splines.fit_restricted_spline, splines.apply_restricted_spline, "spline"),
    cr=Transform(
        partial(splines.fit_regression_spline, patsy.cr, False), patsy.cr, "spline", spans_intercept=True
    ),
    cc=Transform(
        partial(splines.fit_regression_spline, patsy.cc, True), patsy.cc, "spline", spans_intercept=True
    ),
    te=Transform(splines.fit_tensor_product, patsy.te, "spline", is_variadic=True, spans_intercept=True),
    encode_woe=Transform(
        woe.fit_woe, woe.apply_woe, accepts_missing=True, accepts_levels=True, uses_outcome=True
    ),
    impute_median=Transform(
        quantile_transforms.fit_median_imputation,
        quantile_transforms.apply_median_imputation,
        accepts_missing=True,
    ),
    clip_quantiles=Transform(
        quantile_transforms.fit_quantile_clipping, quantile_transforms.apply_quantile_clipping
    ),
)
