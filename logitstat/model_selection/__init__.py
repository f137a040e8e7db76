"""Resampling, penalty tuning and stepwise selection."""
