"""Datasets and their blocks, in memory or in Dask partitions, and the passes that reduce them."""
