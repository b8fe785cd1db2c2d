"""Writing a dataset as two: the rows that are kept and those that are removed, unchanged."""

from vlm_inspector.formats.split.places import Split
from vlm_inspector.formats.split.zips import write_download

__all__ = ["Split", "write_download"]
