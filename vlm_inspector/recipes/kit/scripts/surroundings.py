"""All that reading a script may learn about the machine. `Settings` provides it, within the allowed folders."""

from pathlib import Path
from typing import Any, Protocol

from vlm_inspector.errors import InspectorError


class Surroundings(Protocol):
    path: Path
    notes: list[str]
    outer_environment: dict[str, str]

    def error(self, message: str) -> InspectorError: ...

    def find(self, name: str, folder: Path | None) -> Path | None: ...

    def require(self, key: str, name: str, folder: Path | None) -> Path: ...

    def files_matching(self, pattern: str, folder: Path | None) -> list[str]: ...

    def working_folders(self, name: str | None) -> list[Path]: ...

    def content_of(self, path: Path) -> bytes: ...

    def mapping_in(self, path: Path) -> dict[str, Any]: ...
