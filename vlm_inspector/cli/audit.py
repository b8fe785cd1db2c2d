import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import click

from vlm_inspector.cli import arguments as shared
from vlm_inspector.cli import flags
from vlm_inspector.findings import Severity

if TYPE_CHECKING:
    from vlm_inspector.auditing.run import Progress


def _file(flag: str, meaning: str) -> Any:
    return flags.Option(flag, metavar="FILE", help=meaning)


def _take_defaults(context: click.Context, _: click.Parameter, path: Path | None) -> Path | None:
    if path:
        from vlm_inspector.cli.settings_file import defaults_in

        context.default_map, context.meta["tables"] = defaults_in(path, context.command.params)
    return path


def command(
    context: click.Context,
    file: shared.OptionalDataset = None,
    recipe: shared.OptionalRecipe = None,
    settings: shared.Settings = None,
    media_root: shared.MediaRoot = None,
    config: shared.Config = None,
    settings_file: Annotated[
        Path | None,
        flags.Option("--settings", metavar="FILE", is_eager=True, callback=_take_defaults, help="Flags, as TOML."),
    ] = None,
    deep: shared.Deep = False,
    headers_only: shared.HeadersOnly = False,
    ignore: shared.Ignore = None,
    fail_on: shared.FailOn = Severity.ERROR,
    layout: shared.Format = None,
    columns: shared.Columns = None,
    save: Annotated[
        Path | None, flags.Option("--save", "--html", metavar="FILE", help="Also save the report (.html, .json).")
    ] = None,
    findings: Annotated[Path | None, _file("--findings", "Write every finding as JSONL.")] = None,
    clean: Annotated[
        Path | None, _file("--clean", "Write the rows without errors, and the others beside them.")
    ] = None,
    force: shared.Force = False,
    batch_size: Annotated[int, flags.Option(metavar="N", min=1, help="For the padding waste.")] = 8,
    advice: Annotated[bool, flags.Option(help="Try other tile, pixel and frame settings.")] = True,
    workers: Annotated[int | None, flags.Option(metavar="N", min=1, help="Processes; one a core by default.")] = None,
    ray: Annotated[str | None, flags.Option(metavar="ADDRESS", help="Run on Ray; `local` starts its own.")] = None,
    timeout: Annotated[float, flags.Option(metavar="SECONDS", help="When a row's decoder counts as hung.")] = 30.0,
    as_json: shared.AsJson = False,
) -> None:
    """Check every row of a dataset, and advise on its token budget."""
    from vlm_inspector.auditing.run import Audit
    from vlm_inspector.inputs import open_inputs
    from vlm_inspector.recipes import trusted_name

    tables = context.meta.get("tables", {})
    inputs = open_inputs(
        file,
        recipe and trusted_name(recipe),
        tables.get("options", {}) | shared.parse_settings(settings),
        media_root,
        config=config,
        format=layout,
        columns=tables.get("columns", {}) | shared.parse_settings(columns, "--column"),
    )
    inputs[0].config_files += [str(settings_file)] if settings_file else []
    audit = Audit(
        *inputs,
        deep=deep,
        headers_only=headers_only,
        ignore=ignore or (),
        findings=findings,
        clean=clean,
        force=force,
        report=save,
        batch_size=batch_size,
        advice=advice,
        workers=workers,
        ray=ray,
        timeout=timeout,
    )
    with _progress_line() as on_progress:
        report = audit.run(on_progress)
    if save:
        from vlm_inspector.render.report import DrawnReport

        report.written.append(str(save))
        DrawnReport(report).save(save, force=force)
    if as_json:
        shared.print_json(report.to_dict())
    else:
        from vlm_inspector.render.report_terminal import report_lines
        from vlm_inspector.render.terminal import print_lines

        print_lines(report_lines(report.to_dict()))
    raise SystemExit(flags.INTERRUPTED if report.partial else shared.FOUND_FAULT if report.fails(fail_on) else 0)


@contextmanager
def _progress_line() -> Iterator[Callable[["Progress"], None]]:
    """One line that is redrawn on a terminal, and a line for each tenth of a long run in a log."""
    is_terminal, tenths = sys.stderr.isatty(), 0

    def show(progress: "Progress") -> None:
        nonlocal tenths
        minutes, seconds = divmod(round(progress.seconds_left or 0), 60)
        line = (
            f"{progress.done:4.0%}  {progress.rows:,} rows, {progress.rate:,.0f} a second, {minutes}:{seconds:02} left"
        )
        if is_terminal:
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
        elif int(progress.done * 10) > tenths and progress.rows > 2 * progress.rate:
            tenths = int(progress.done * 10)
            print(line, file=sys.stderr)

    try:
        yield show
    finally:
        if is_terminal:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
