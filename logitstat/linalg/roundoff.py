"""The unit roundoff of each floating-point type: the relative error of a stored value."""

SINGLE_ROUNDOFF = 6e-8  # float32
DOUBLE_ROUNDOFF = 1.1e-16  # float64
