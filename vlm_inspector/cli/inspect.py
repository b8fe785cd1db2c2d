import sys
from pathlib import Path
from typing import Annotated

from vlm_inspector.cli import arguments as shared
from vlm_inspector.cli import flags
from vlm_inspector.findings import Severity, any_as_bad_as
from vlm_inspector.render.text import printable


def command(
    file: shared.OptionalDataset = None,
    recipe: shared.OptionalRecipe = None,
    settings: shared.Settings = None,
    media_root: shared.MediaRoot = None,
    config: shared.Config = None,
    trainer_python: shared.TrainerPython = None,
    trust_remote_code: shared.TrustRemoteCode = False,
    row: shared.RowNumber = None,
    collate: Annotated[bool, flags.Option("--collate", help="Also put the rows through the collator.")] = False,
    deep: shared.Deep = False,
    headers_only: shared.HeadersOnly = False,
    ignore: shared.Ignore = None,
    fail_on: shared.FailOn = Severity.ERROR,
    layout: shared.Format = None,
    columns: shared.Columns = None,
    prompt: shared.Prompt = None,
    save: Annotated[
        Path | None, flags.Option(metavar="FILE", help="Also save the viewer (.html) or a figure (.png, .svg).")
    ] = None,
    force: shared.Force = False,
    as_json: shared.AsJson = False,
) -> None:
    """Show what a trainer feeds the model for each row."""
    from vlm_inspector import api

    result = api.inspect(
        file,
        recipe,
        shared.parse_settings(settings),
        media_root,
        collate,
        config=config,
        trainer_python=trainer_python,
        trust_remote_code=trust_remote_code,
        row=row,
        deep=deep,
        headers_only=headers_only,
        ignore=ignore or (),
        format=layout,
        columns=shared.parse_settings(columns, "--column"),
        prompt=prompt,
    )
    for note in result.notes:
        print(f"note: {printable(note)}", file=sys.stderr)
    if save:
        result.save(save, force=force)
    if as_json:
        shared.print_json(result.to_dict())
    else:
        from vlm_inspector.render.terminal import print_inspection

        print_inspection(result)
    raise SystemExit(shared.FOUND_FAULT if any_as_bad_as(result.findings, fail_on) else 0)
