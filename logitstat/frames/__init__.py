"""Adapters that read pandas, polars and Arrow data as typed columns."""
