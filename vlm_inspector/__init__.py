"""See exactly what your trainer feeds a vision-language model."""

from vlm_inspector.api import inspect
from vlm_inspector.errors import InspectorError

__version__ = "0.1.0"
__all__ = ["InspectorError", "inspect"]
