"""A batch in the terminal."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from rich.text import Text

from vlm_inspector.checks.words import counted
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import Recipe
from vlm_inspector.render.batch_facts import batch_facts
from vlm_inspector.render.terminal_diff import diff_lines
from vlm_inspector.render.text import printable

if TYPE_CHECKING:
    from vlm_inspector.dumps.against import RowDiff


def batch_lines(inspection: Inspection) -> Iterator[Text]:
    yield Text("Batch", "bold underline")
    if inspection.batch is None:
        yield Text("The trainer makes no batch of these rows.", "bold red")
        return
    facts = batch_facts(inspection, inspection.batch)
    yield Text(
        f"{counted(len(facts.placements), 'row')} in {facts.lines:,} × {facts.width:,} positions, "
        f"{facts.trained:,} trained, {facts.padding:,} padding ({facts.waste:.1%} wasted)",
        "bold",
    )
    if facts.reading:
        yield Text(facts.reading)
    shapes = {printable(name): shape for name, shape in facts.shapes.items()}
    width = max(map(len, shapes))
    for name, shape in shapes.items():
        yield Text.assemble(f"  {name:<{width}}  ", (shape, "cyan"))
    for number, rank in enumerate(facts.ranks):
        words = f"rank {number}: positions {rank.start}-{rank.stop - 1}, {rank.trained:,} trained"
        yield Text(words, "" if rank.trained else "red")
    for line, edges in enumerate(facts.boundaries):
        rows = [str(at.row) for at in sorted(facts.placements, key=lambda at: at.start) if at.line == line]
        yield Text(f"line {line}: boundaries {edges}, row{'s' * (len(rows) != 1)} {', '.join(rows)}")


def row_diff_lines(diff: "RowDiff", own: Inspection, recipe: Recipe[Any]) -> Iterator[Text]:
    other = "" if diff.dataset_row is None else f"row {diff.dataset_row} of "
    yield Text.assemble("\n", (f"Row {diff.row} against {other}the dataset", "bold underline"))
    yield from (Text(printable(note)) for note in diff.notes)
    if diff.hunks is not None:
        yield from diff_lines(diff.hunks, ("your batch", recipe.name), (own.recipe.vocabulary, recipe.vocabulary))
