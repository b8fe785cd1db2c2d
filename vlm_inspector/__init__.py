"""See exactly what your trainer feeds a vision-language model."""

from vlm_inspector.api import audit, compare, guard, inspect, inspect_batch, preflight
from vlm_inspector.errors import InspectorError
from vlm_inspector.inference import load_model

__version__ = "0.1.0"
__all__ = ["InspectorError", "audit", "compare", "guard", "inspect", "inspect_batch", "load_model", "preflight"]
