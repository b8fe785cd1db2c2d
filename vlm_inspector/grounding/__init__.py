"""Boxes and points: how text spells them, where a model takes them to be, and which frame a dataset's numbers fit."""
