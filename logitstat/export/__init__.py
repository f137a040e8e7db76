"""Translation of fitted models to SQL."""
