"""Collinearity, influence and specification checks of a fitted model."""
