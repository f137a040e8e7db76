"""Standard errors, tests, predictions and effects from a fit."""
