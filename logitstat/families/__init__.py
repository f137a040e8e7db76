"""The mathematics of each model, on one block at a time."""
