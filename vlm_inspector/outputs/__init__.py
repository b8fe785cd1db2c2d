"""Every file that a user asks for passes one guard and one writer."""

from vlm_inspector.outputs.guard import Guard
from vlm_inspector.outputs.writer import Writer, check_folder_of, failing_as, writing

__all__ = ["Guard", "Writer", "check_folder_of", "failing_as", "writing"]
