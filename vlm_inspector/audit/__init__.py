"""Streams a dataset through the pipeline. Start at `run.Audit`.

This package is loaded with the library, so that the function `vlm_inspector.audit` can take its name. Keep it empty.
"""
