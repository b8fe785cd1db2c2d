"""NVILA on the offline Engine of SGLang, in a worker process."""
