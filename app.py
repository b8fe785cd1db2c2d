"""Starts the app on a Hugging Face Space."""
