"""Runs of the task graphs in `pipelines/`."""
