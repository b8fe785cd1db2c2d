from pathlib import Path
from typing import Annotated, Any

from vlm_inspector.cli import arguments as shared
from vlm_inspector.cli import flags
from vlm_inspector.cli.reporting import finish, progress_line
from vlm_inspector.findings import Severity


def _count(meaning: str) -> Any:
    return flags.Option(metavar="N", min=1, help=meaning)


def command(
    script: Annotated[list[str], flags.Argument(metavar="-- COMMAND", help="How you train: python train.py ...")],
    processor: Annotated[
        str | None, flags.Option(metavar="NAME", help="A folder or Hub id, if the trainer does not show its own.")
    ] = None,
    max_length: Annotated[int | None, _count("Where rows are cut, if the collator does not say.")] = None,
    mask_history: Annotated[
        bool, flags.Option("--mask-history", help="Only the last answer is meant to be trained.")
    ] = False,
    ignore: shared.Ignore = None,
    fail_on: shared.FailOn = Severity.ERROR,
    save: Annotated[Path | None, flags.Option(metavar="FILE", help="Also save the report (.html, .json).")] = None,
    force: shared.Force = False,
    max_rows: Annotated[int | None, _count("Read no more rows of each dataset.")] = None,
    workers: Annotated[int | None, _count("Processes; one a core by default, up to 16.")] = None,
    timeout: Annotated[float, flags.Option(metavar="SECONDS", help="When a row counts as hung.")] = 120.0,
    as_json: shared.AsJson = False,
) -> None:
    """Run your training script up to its first step, and audit every row through its own collator."""
    from vlm_inspector.auditing.exports import Exports
    from vlm_inspector.input_files import guard_of
    from vlm_inspector.preflighting.hosts import launched, named_files
    from vlm_inspector.preflighting.run import Preflight

    preflight = Preflight(
        processor,
        max_length=max_length,
        mask_history=mask_history or None,
        ignore=ignore or (),
        max_rows=max_rows,
        workers=workers,
        timeout=timeout,
        files=named_files(script),
    )
    Exports(preflight.dataset, guard_of(preflight.dataset, [], force), report=save)  # refuses before the model loads
    with launched(script) as ask, progress_line() as on_progress:
        report = preflight.run(ask, on_progress)
    finish(report, save, force, as_json, fail_on)
