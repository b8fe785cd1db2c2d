from pathlib import Path
from typing import Annotated

from vlm_inspector.cli import flags
from vlm_inspector.cli.arguments import (
    AsJson,
    Config,
    Force,
    MediaRoot,
    OptionalDataset,
    TrainerPython,
    TrustRemoteCode,
    parse_settings,
    print_json,
)
from vlm_inspector.errors import InspectorError


def command(
    file: OptionalDataset = None,
    recipes: Annotated[
        list[str] | None,
        flags.Option(
            "--recipe",
            "-r",
            metavar="NAME[:KEY=VALUE,...]",
            help="One column; give it again for each. By default, every recipe that needs no checkpoint.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None, flags.Option("--set", metavar="KEY=VALUE", help="Set an option in each column that has it.")
    ] = None,
    media_root: MediaRoot = None,
    config: Config = None,
    trainer_python: TrainerPython = None,
    trust_remote_code: TrustRemoteCode = False,
    row: Annotated[int, flags.Option(metavar="N", min=0, help="The row, counted from 0.")] = 0,
    plot: Annotated[
        Path | None, flags.Option(metavar="FILE", help="Save visual tokens against size and length (PNG, SVG).")
    ] = None,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Set one row side by side under several recipes or sets of options. A config is the first column."""
    from vlm_inspector import api
    from vlm_inspector.render.terminal_compare import print_comparison

    columns = [_column(text) for text in recipes or []]
    comparison = api.compare(
        file,
        columns,
        options=parse_settings(settings),
        media_root=media_root,
        row=row,
        config=config,
        trainer_python=trainer_python,
        trust_remote_code=trust_remote_code,
    )
    if plot:
        comparison.save_plot(plot, force=force)
    if as_json:
        print_json(comparison.to_dict())
    else:
        print_comparison(comparison)


def _column(text: str) -> tuple[str, dict[str, str]]:
    name, colon, settings = text.partition(":") if "=" in text else (text, "", "")
    if "=" in name:
        raise InspectorError(f"--recipe takes NAME or NAME:KEY=VALUE,..., not {text!r}.")
    return name, parse_settings(settings.split(",") if colon else [], "--recipe NAME:")
