from typing import Annotated

from vlm_inspector.cli import flags
from vlm_inspector.cli.arguments import AsJson, Dataset, MediaRoot, RowNumber, Settings, parse_settings, print_json
from vlm_inspector.cli.models import Device, Dtype, EngineName, ModelName, Yes, open_model


def command(
    file: Dataset,
    row: RowNumber = None,
    model: ModelName = None,
    engine: EngineName = "torch",
    device: Device = None,
    dtype: Dtype = None,
    settings: Settings = None,
    media_root: MediaRoot = None,
    alternatives: Annotated[int, flags.Option(metavar="N", help="How many of the likeliest tokens to show.")] = 3,
    blank: Annotated[bool, flags.Option("--blank", help="Score again with every picture grey.")] = False,
    tiles: Annotated[
        int | None, flags.Option(metavar="POSITION", help="Show which tiles the token at this position needs.")
    ] = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Show a model's loss on each trained token of one row (the first, unless --row is given)."""
    import msgspec
    from rich.console import Console

    from vlm_inspector.inputs import open_data
    from vlm_inspector.render.terminal_scores import score_report

    options, dataset = parse_settings(settings), open_data(file, None, media_root)
    sample = dataset.sample(row or 0)
    with open_model(model, engine, device, dtype, yes) as loaded:
        effects = [] if tiles is None else list(loaded.tile_effects(sample, tiles, options))
        score = loaded.score(sample, options, alternatives=alternatives, blank=blank)
        report = score.to_dict() | {
            "model": loaded.name,
            "engine": engine,
            "row": row or 0,
            "train_against_serve": msgspec.to_builtins(loaded.train_against_serve(sample, options)),
            "tiles": msgspec.to_builtins(effects),
        }
        title = f"Row {row or 0} in {loaded}\nTokens of {score.source}"
    if as_json:
        print_json(report)
    else:
        Console().print(score_report(title, report))
