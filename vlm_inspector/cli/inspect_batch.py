from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from vlm_inspector.cli import arguments as shared
from vlm_inspector.cli import flags
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Severity, any_as_bad_as

if TYPE_CHECKING:
    from vlm_inspector.dumps.against import RowDiff
    from vlm_inspector.pipeline import Inspection
    from vlm_inspector.recipes import Recipe

Dump = Annotated[str, flags.Argument(metavar="DUMP", help="A saved batch: .json, .npz, .safetensors or .pt.")]
Tokenizer = Annotated[
    str | None, flags.Option(metavar="NAME", help="A Hub id, a folder or a recipe's name. By default, --recipe's.")
]
RecipeName = Annotated[str | None, flags.Option("--recipe", "-r", metavar="NAME", help="The recipe to diff with.")]
Against = Annotated[
    str | None, flags.Option("--against", metavar="FILE", help="The dataset that holds the batch's rows, for the diff.")
]


def command(
    dump: Dump,
    tokenizer: Tokenizer = None,
    recipe: RecipeName = None,
    against: Against = None,
    settings: shared.Settings = None,
    media_root: shared.MediaRoot = None,
    max_length: Annotated[int | None, flags.Option(metavar="N", min=1, help="Where the trainer cuts a row.")] = None,
    mask_history: Annotated[
        bool, flags.Option("--mask-history", help="Only the last answer is meant to be trained.")
    ] = False,
    ranks: Annotated[int, flags.Option(metavar="N", min=1, help="The sequence-parallel size.")] = 1,
    ignore: shared.Ignore = None,
    fail_on: shared.FailOn = Severity.ERROR,
    save: Annotated[Path | None, flags.Option(metavar="FILE", help="Also save the viewer (.html).")] = None,
    force: shared.Force = False,
    as_json: shared.AsJson = False,
) -> None:
    """Show and check a batch that your own trainer saved, and diff it with a recipe."""
    import msgspec

    from vlm_inspector import api
    from vlm_inspector.dumps.against import diff_rows
    from vlm_inspector.inputs import open_data
    from vlm_inspector.recipes import load_recipe, trusted_name

    if not recipe and (against or settings):
        raise InspectorError("--against and --set need --recipe, the recipe to diff the batch with.")
    if not (recipe or tokenizer):
        raise InspectorError("Say what the ids mean with --tokenizer: a Hub id, a folder or a recipe's name.")
    loaded = load_recipe(trusted_name(recipe), shared.parse_settings(settings)) if recipe else None
    result = api.inspect_batch(
        dump, tokenizer or loaded, max_length=max_length, mask_history=mask_history, ranks=ranks, ignore=ignore or ()
    )
    result.made_with = [*result.made_with, loaded]
    diffs = []
    if loaded and against:
        result.source = dataset = open_data(against, None, media_root)
        diffs = diff_rows(result, list(range(len(result.rows))), loaded, dataset.samples())
    if save:
        result.save(save, force=force)
    if as_json:
        shared.print_json(result.to_dict() | ({"diffs": msgspec.to_builtins(diffs)} if against else {}))
    else:
        _print(result, loaded, diffs)
    raise SystemExit(shared.FOUND_FAULT if any_as_bad_as(result.findings, fail_on) else 0)


def _print(result: "Inspection", recipe: "Recipe[Any] | None", diffs: "list[RowDiff]") -> None:
    from vlm_inspector.render.terminal import print_inspection, print_lines
    from vlm_inspector.render.terminal_batch import row_diff_lines

    print_inspection(result)
    if recipe:
        print_lines(line for diff in diffs for line in row_diff_lines(diff, result, recipe))
