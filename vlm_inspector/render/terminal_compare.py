"""A comparison as a table in the terminal."""

from rich.console import Console
from rich.table import Table
from rich.text import Text

from vlm_inspector.comparing import Column, Comparison
from vlm_inspector.errors import InspectorError
from vlm_inspector.findings import Severity
from vlm_inspector.render.terminal import SEVERITY_STYLES, print_lines
from vlm_inspector.render.terminal_diff import diff_lines
from vlm_inspector.render.text import printable


def print_comparison(comparison: Comparison) -> None:
    """Two columns are followed by their diff."""
    table = Table("Recipe", "Trainer", "Tokens", "Visual", "Trained", "Views", "Findings", box=None, pad_edge=False)
    for number, heading in enumerate(table.columns):
        heading.overflow, heading.justify = "fold", "right" if 2 <= number <= 5 else "left"
    for column in comparison.columns:
        names = (Text(printable(name)) for name in (column.label, column.recipe.trainer))
        table.add_row(*names, *_counts(column), _codes(column))
    console = Console()
    console.width = console.width if console.is_terminal else 160  # in a pipe, one line a recipe
    console.print(table)
    if len(comparison.columns) == 2:
        console.print()
        left, right = comparison.columns
        try:
            hunks = comparison.diff()
        except InspectorError as error:
            console.print(Text(f"No token diff: {printable(str(error))}"))
        else:
            print_lines(diff_lines(hunks, (left.label, right.label), (left.recipe.vocabulary, right.recipe.vocabulary)))


def _counts(column: Column) -> list[str]:
    if not (encoding := column.encoding):
        return [column.row.rejection.outcome if column.row.rejection else "-", "-", "-", "-"]
    views = sum(visual.views for visual in encoding.visuals)
    return [f"{count:,}" for count in (encoding.length, encoding.visual_count, encoding.trained_count, views)]


def _codes(column: Column) -> Text:
    causes = {
        finding.code: finding.severity
        for finding in column.inspection.findings
        if finding.severity is not Severity.NOTE and not finding.caused_by
    }
    return Text(", ").join(Text(code, SEVERITY_STYLES[severity]) for code, severity in causes.items())
