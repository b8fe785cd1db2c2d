"""What a visitor may reach. Every path, tokenizer and model that comes from a page goes through here."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from vlm_inspector.errors import InspectorError
from vlm_inspector.examples import ASSETS, PHOTO
from vlm_inspector.media import Locator
from vlm_inspector.recipes import Recipe, load_recipe, recipe_class
from vlm_inspector.recipes.options import describe, parse_options
from vlm_inspector.ui import uploads

LOOPBACK = ("127.0.0.1", "localhost", "::1", "[::1]")


class Policy(Struct, frozen=True):
    local: bool  # the visitor is the one who started the app, and may reach anything
    folders: tuple[Path, ...] = ()  # what other visitors may read, beside their uploads and the examples
    checkpoints: tuple[str, ...] = ()  # the tokenizers and models that they may load

    @classmethod
    def for_host(
        cls, host: str, public: bool = False, folders: Iterable[Path] = (), checkpoints: Iterable[str] = ()
    ) -> "Policy":
        """`public` says that strangers come even to loopback, as through a share link. So does either list."""
        roots, names = tuple(map(_opened_folder, folders)), tuple(checkpoints)
        return cls(host in LOOPBACK and not (public or roots or names or "SPACE_ID" in os.environ), roots, names)

    def allowed(self, held: Iterable[str] = ()) -> list[Path] | None:
        """Where a visitor who names these paths may read, or None for anywhere. To name an upload is to own it."""
        if self.local:
            return None
        owned = dict.fromkeys(uploads.owner_of(path) for path in held if "\0" not in path)
        return [ASSETS, PHOTO.parent, *self.folders, *filter(None, owned)]

    def locator(self, held: Iterable[str] = (), files: Mapping[str, str] | None = None) -> Locator:
        """Finds a row's media. `files` maps the names of uploads to their paths."""
        checked = {name: self.path(path) for name, path in (files or {}).items()}  # a Locator trusts these
        return Locator(self.folders, checked, self.allowed(held))

    def path(self, path: str) -> Path:
        """A file or folder that a visitor named, if they may read it."""
        allowed = self.allowed([path])
        if allowed is None:
            return Path(path).expanduser()
        if Locator(allowed=allowed).permits(os.path.abspath(path)):
            return Path(os.path.abspath(path))
        raise InspectorError(f"This app is shared, so it opens only uploads and its examples, not {path}.")

    def checkpoint(self, name: str) -> str:
        """A tokenizer or model that a visitor named, if they may load it."""
        if self.local or name in self.checkpoints:
            return name
        offered = ", ".join(self.checkpoints) or "none"
        raise InspectorError(f"This app is shared, so it does not load {name}. Checkpoints on offer: {offered}.")

    def recipe(self, name: str, options: Mapping[str, object]) -> Recipe[Any]:
        options_type = recipe_class(name).options_type
        parsed = parse_options(options_type, options, name)
        for info in describe(options_type).values():
            if info.checkpoint and (value := getattr(parsed, info.name)) not in (None, info.default):
                self.checkpoint(value)
        return load_recipe(name, options)


def _opened_folder(folder: Path) -> Path:
    if not folder.expanduser().is_dir():
        raise InspectorError(f"--allow takes a folder, and {folder} is not one.")
    if Path(tempfile.gettempdir()).resolve().is_relative_to(folder.expanduser().resolve()):
        raise InspectorError(f"{folder} holds the temporary folder, where visitors would find each other's uploads.")
    return Path(os.path.abspath(folder.expanduser()))
