"""What runs beside the user's trainer, on Python 3.10 or later.

It imports nothing else of this package and, of libraries, only what the trainer has loaded. It judges nothing, and
sends plain data.
"""
