"""Estimators, the model registry, and the procedure that turns a frame into a Fit."""
