from pathlib import Path
from typing import Annotated, Any

import click

from vlm_inspector.cli import arguments as shared
from vlm_inspector.cli import flags
from vlm_inspector.cli.reporting import finish, progress_line
from vlm_inspector.findings import Severity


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
    trainer_python: shared.TrainerPython = None,
    trust_remote_code: shared.TrustRemoteCode = False,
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
    prompt: shared.Prompt = None,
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
        trainer_python=trainer_python,
        trust_remote_code=trust_remote_code,
        compares=True,
        format=layout,
        columns=tables.get("columns", {}) | shared.parse_settings(columns, "--column"),
        prompt=prompt,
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
    with progress_line() as on_progress:
        report = audit.run(on_progress)
    finish(report, save, force, as_json, fail_on)
