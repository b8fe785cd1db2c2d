"""NVILA and NVILA-Lite."""
