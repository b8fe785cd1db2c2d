"""A shell script that starts a trainer, read as a config. It is parsed, and nothing in it is run."""
