"""What runs in the trainer's own interpreter. It needs Python 3.10, and imports nothing of the package around it."""
