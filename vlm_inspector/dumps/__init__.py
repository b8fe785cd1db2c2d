"""What someone's own collator made, read back into Samples and Encodings for the usual checks and viewer."""
