"""Conversions between levels, one folder for each target; planning; named pipelines."""
