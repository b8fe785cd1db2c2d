"""Reads any collator's tensors back into Samples and Encodings. It knows no recipe and no check."""
