"""Measures of predictive performance, computed from arrays."""
