"""A live recipe asks the user's own installed trainer, in its own interpreter. docs/live.md has the design."""
