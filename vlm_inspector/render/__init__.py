"""The viewer, terminal output and figures."""
