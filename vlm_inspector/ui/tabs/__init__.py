"""A folder a tab: its Python, script and style."""
