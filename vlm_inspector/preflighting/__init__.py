"""Audits every row through the dataset and the collator that a trainer really holds."""
