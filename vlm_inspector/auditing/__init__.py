"""Streams a dataset through the pipeline. Start at `run.Audit`."""
