"""NeMo's task encoders."""
