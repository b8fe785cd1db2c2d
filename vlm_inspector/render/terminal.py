"""An inspection in the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from shlex import quote

from rich.console import Console
from rich.text import Text

from vlm_inspector.encoding import Grid
from vlm_inspector.findings import Finding, Severity
from vlm_inspector.pipeline import Inspection, Row
from vlm_inspector.recipes.options import as_typed
from vlm_inspector.render.pairs import rows_with_media
from vlm_inspector.render.payload import MediaPayload, limit_of, media_payload
from vlm_inspector.render.terminal_tokens import LEGEND, token_lines
from vlm_inspector.render.text import printable
from vlm_inspector.render.words import count_words, grid_words, headline, media_title

SEVERITY_STYLES = {Severity.ERROR: "bold red", Severity.WARNING: "bold yellow", Severity.NOTE: "dim"}
LISTED_FRAMES = 16


def print_lines(lines: Iterable[Text], console: Console | None = None) -> None:
    console = console or Console()
    for line in lines:
        console.print(line, soft_wrap=True)


def print_inspection(inspection: Inspection) -> None:
    console = Console()
    print_lines(_inspection_lines(inspection, console.width), console)


def finding_lines(findings: Sequence[Finding]) -> Iterator[Text]:
    """Each cause with its fix, and its consequences under it."""
    causes = {finding.code for finding in findings if not finding.caused_by}
    effects = [finding for finding in findings if finding.caused_by in causes]
    for finding in findings:
        if finding.caused_by in causes:
            continue
        tag = f"{finding.severity}[{finding.code}]", SEVERITY_STYLES[finding.severity]
        yield Text.assemble(tag, " ", printable(finding.message))
        if finding.positions:
            shown = ", ".join(f"{start}-{stop - 1}" for start, stop in finding.positions[:5])
            yield Text(f"  at: tokens {shown}{', ...' if finding.positions[5:] else ''}", "dim")
        if finding.fix:
            yield Text.assemble(("  fix: ", "green"), printable(finding.fix))
        for remedy in finding.remedies:
            yield Text.assemble(("  try: ", "green"), printable(set_flags(remedy)))
        for effect in [effect for effect in effects if effect.caused_by == finding.code]:
            effects.remove(effect)
            said_above = effect.code == "row-rejected"
            yield Text(f"  leads to {effect.code}" + f": {printable(effect.message)}" * (not said_above), "dim")


def set_flags(options: dict[str, object]) -> str:
    """Options as they are typed, quoted for a shell."""
    return " ".join(f"--set {quote(f'{name}={as_typed(value)}')}" for name, value in options.items())


def _inspection_lines(inspection: Inspection, width: int) -> Iterator[Text]:
    recipe = inspection.recipe
    yield Text(printable(f"{recipe.name}: {recipe.model_title} in {recipe.trainer}"), "bold")
    if any(row.encoding for row in inspection.rows):
        yield Text(LEGEND, "dim")
    general = {"this trainer, on every row": inspection.recipe_findings, "the dataset": inspection.dataset_findings}
    for subject, findings in general.items():
        if findings:
            yield Text(f"\nAbout {subject}", "bold")
            yield from finding_lines(findings)
    for row in inspection.rows:
        yield Text.assemble("\n", (_row_title(row), "bold underline"))
        yield Text(printable(headline(row, limit_of(recipe, row.sample))), "bold red" if row.rejection else "bold")
        yield from finding_lines(row.findings)
        for side in rows_with_media(row):
            for index, media in enumerate(media_payload(side)):
                title = "rejected side's " * (side is not row) + media_title(side.sample, index)
                yield from _media_lines(title, media, encoded=row.encoding is not None)
        if row.encoding:
            yield Text()
            yield from token_lines(row.sample, row.encoding, recipe.vocabulary, width)
    if inspection.collated:
        from vlm_inspector.render.terminal_batch import batch_lines

        yield Text()
        yield from batch_lines(inspection)
        yield from finding_lines(inspection.batch_findings)


def _row_title(row: Row) -> str:
    origin = row.sample.origin
    if origin is None:
        return "Row"
    known = {"line": origin.line, "id": origin.id}
    details = ", ".join(f"{name} {value}" for name, value in known.items() if value is not None)
    return printable(f"Row {origin.index}" + (f" ({details})" if details else ""))


def _media_lines(title: str, media: MediaPayload, encoded: bool) -> Iterator[Text]:
    yield Text()
    facts = [media["name"]]
    if media["problem"]:
        facts.append("unreadable")
    elif media["width"]:  # a batch of tensors does not tell its files' sizes
        facts.append(f"{media['width']} × {media['height']}")
        if media["kind"] == "video":
            facts.append(f"{media['frameCount']:,} frames at {media['fps']:.4g} fps")
    yield Text.assemble((title, "bold"), printable(f": {', '.join(facts)}"))
    if not media["used"]:
        yield from [Text("  not sent to the encoder")] * encoded
        return
    if frames := media["frames"]:
        times = ", ".join(f"{frame} ({frame / media['fps']:.1f} s)" for frame in frames[:LISTED_FRAMES])
        yield Text(f"  {len(frames):,} sampled: {times}{', ...' if frames[LISTED_FRAMES:] else ''}")
    first = 1
    for grid in media["grids"]:
        yield from _grid_lines(grid, first)
        first += grid.views
    is_wrong = media["features"] not in (None, media["placeholders"])
    yield Text(f"  {count_words(media)}", "red" if is_wrong else "")


def _grid_lines(grid: Grid, first: int) -> Iterator[Text]:
    """The views, numbered in the encoder's order and laid out as on the picture."""
    digits = len(str(first + grid.views - 1))
    for row in range(grid.rows):
        cells = "".join(f"[{first + row * grid.columns + column:>{digits}}]" for column in range(grid.columns))
        yield Text.assemble("  ", (cells, "yellow"), "" if row else f"  {grid_words(grid)}")
