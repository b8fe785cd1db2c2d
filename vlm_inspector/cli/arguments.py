"""The arguments that several commands take."""

import sys
from pathlib import Path
from typing import Annotated

from vlm_inspector.cli import flags
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Severity
from vlm_inspector.json_text import json_bytes

FOUND_FAULT, USAGE_ERROR = 1, 2

_DATASET = flags.Argument(metavar="FILE", help="A dataset file, folder, glob, zip or Hub id.")
_RECIPE = flags.Option("--recipe", "-r", metavar="NAME", help="See `vlm-inspector recipes`; or a .py file.")

Dataset = Annotated[str, _DATASET]
OptionalDataset = Annotated[str | None, _DATASET]
RecipeName = Annotated[str, _RECIPE]
OptionalRecipe = Annotated[str | None, _RECIPE]
Config = Annotated[
    Path | None, flags.Option(metavar="FILE", help="Take the recipe, options and data from a trainer's config.")
]
TrainerPython = Annotated[
    str | None,
    flags.Option(metavar="PATH", help="The Python that has the config's trainer, or none; by default from PATH."),
]
TrustRemoteCode = Annotated[
    bool,
    flags.Option("--trust-remote-code", help="Let that trainer run the checkpoint's code and the config's plugins."),
]
Settings = Annotated[list[str] | None, flags.Option("--set", metavar="KEY=VALUE", help="Set an option of the recipe.")]
MediaRoot = Annotated[
    Path | None, flags.Option(metavar="DIR", exists=True, file_okay=False, help="Where media paths start.")
]
RowNumber = Annotated[int | None, flags.Option("--row", metavar="N", min=0, help="Only this row, counted from 0.")]
Deep = Annotated[bool, flags.Option("--deep/--no-deep", help="Decode every image and sampled frame, sound or not.")]
HeadersOnly = Annotated[
    bool, flags.Option("--headers-only", help="For slow storage: read only headers, so damaged media can pass.")
]
Ignore = Annotated[list[str] | None, flags.Option(metavar="CODE", help="Leave out the findings with this code.")]
FailOn = Annotated[Severity, flags.Option(help="Exit with 1 on a finding this bad.")]
Format = Annotated[str | None, flags.Option("--format", metavar="NAME", help="The layout, where it is ambiguous.")]
Columns = Annotated[
    list[str] | None, flags.Option("--column", metavar="KEY=YOURS", help="Read a key from your column: question=q.")
]
Prompt = Annotated[str | None, flags.Option(metavar="TEXT", help="Read captions as the answers to this prompt.")]
Force = Annotated[bool, flags.Option("--force", help="Replace a file that VLM Inspector did not write.")]
AsJson = Annotated[bool, flags.Option("--json", help="Print JSON.")]


def parse_settings(settings: list[str] | None, flag: str = "--set") -> dict[str, str]:
    parsed = {}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not equals:
            raise InspectorError(f"{flag} takes KEY=VALUE, not {setting!r}.")
        parsed[key.strip()] = value
    return parsed


def print_json(value: object) -> None:
    sys.stdout.buffer.write(json_bytes(value) + b"\n")
