"""Covariance estimators for the parameters of a Solution."""
