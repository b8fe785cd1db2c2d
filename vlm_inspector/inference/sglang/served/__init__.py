"""Copied into the folder that SGLang is given, and run there by the worker's interpreter."""
