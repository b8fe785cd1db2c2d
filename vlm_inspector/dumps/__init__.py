"""Checks what someone's own collator made: a saved batch, or every batch of a run."""
