"""An audit's report in the terminal. It is drawn from the report's JSON, as the HTML is."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import msgspec
from rich.text import Text

from vlm_inspector.checks.words import counted
from vlm_inspector.findings import Finding
from vlm_inspector.render.terminal import SEVERITY_STYLES, finding_lines, set_flags
from vlm_inspector.render.text import printable
from vlm_inspector.render.words import thought_share

Described: TypeAlias = dict[str, Any]

EXAMPLES = 3
BARS = " ▁▂▃▄▅▆▇█"
PLOTS = {"length": "uncut length", "visual": "visual tokens", "trained": "trained tokens", "views": "views an image"}
COMMON_SIZES = 3
VERDICT_STYLES = {"faulty": "bold red", "unchecked": "bold yellow", "sound": "bold green"}


def report_lines(report: Described) -> Iterator[Text]:
    yield Text(printable(f"{report['recipe']}: {report['model']} in {report['trainer']}"), "bold")
    if report["partial"]:
        yield Text(f"Partial: the audit was stopped after {counted(report['rows'], 'row')}.", "bold yellow")
    yield from (Text(printable(note)) for note in report["notes"])
    yield from _totals(report)
    for title, lines in (
        ("About this trainer, on every row", finding_lines(msgspec.convert(report["recipe_findings"], list[Finding]))),
        ("About the dataset", finding_lines(msgspec.convert(report["dataset_findings"], list[Finding]))),
        ("Findings", _faults(report)),
        ("Spread", _spread(report)),
        ("Length limit", _length_advice(report)),
        ("Other tile, pixel and frame settings", _budget_advice(report)),
    ):
        if section := list(lines):
            yield Text.assemble("\n", (title, "bold underline"))
            yield from section
    yield Text()
    yield from _verdict(report)


def _totals(report: Described) -> Iterator[Text]:
    outcomes, tokens, answers = report["outcomes"], report["tokens"], report["answers"]
    yield Text(
        f"{counted(report['rows'], 'row')}: {outcomes['encoded']:,} encoded ({report['cut']:,} of them cut), "
        f"{outcomes['rejected']:,} rejected" + f", {report['unchecked']:,} not checked" * bool(report["unchecked"])
    )
    shares = {name: f"{tokens[name]:,} ({tokens[name] / (tokens['total'] or 1):.0%})" for name in tokens}
    yield Text(f"{counted(tokens['total'], 'token')}: {shares['visual']} visual, {shares['labelled']} trained")
    if thoughts := report["thought_tokens"]:
        yield Text(thought_share(thoughts, tokens["labelled"]))
    if answers["cut"]:
        lost = f"{answers['cut']:,} of {counted(answers['total'], 'answer')}"
        yield Text(f"Truncation cuts {lost}, which lose {counted(answers['tokens_cut'], 'token')}", "yellow")


def _faults(report: Described) -> Iterator[Text]:
    for fault in report["faults"]:
        tag = f"{fault['severity']}[{fault['code']}]", SEVERITY_STYLES[fault["severity"]]
        extent = "told once, at the first row that shows it" if fault["once"] else counted(fault["rows"], "row")
        yield Text.assemble(tag, f" {extent}")
        if fault["code"] == "row-rejected":
            yield from (Text(f"  {fate}: {counted(rows, 'row')}") for fate, rows in report["fates"].items())
        for example in fault["examples"][:EXAMPLES]:
            where = f"  {_where(example['origin'])}: ", "dim"
            yield Text.assemble(where, printable(example["finding"]["message"]))
        if fault["fix"]:
            yield Text.assemble(("  fix: ", "green"), printable(fault["fix"]))


def _where(origin: Described) -> str:
    place = ":".join(str(origin[key]) for key in ("file", "line") if origin[key] is not None)
    details = ", ".join(filter(None, [place, "" if origin["id"] is None else f"id {origin['id']}"]))
    return printable(f"row {origin['index']}" + f" ({details})" * bool(details))


def _spread(report: Described) -> Iterator[Text]:
    plots, rows = report["plots"], []
    for name, title in PLOTS.items():
        if plot := plots[name]:
            bars = "".join(BARS[-(-count * (len(BARS) - 1) // max(plot["counts"]))] for count in plot["counts"])
            rows.append([title, *(f"{plot[key]:,}" for key in ("least", "median", "p99", "most")), bars])
    if not rows:
        return
    lines = _table(["", "least", "median", "99%", "most"], [row[:-1] for row in rows])
    for line, bars in zip(lines, ["", *(row[-1] for row in rows)], strict=True):
        yield Text.assemble(line, "  ", (bars.rstrip(), "cyan"))
    if sizes := sorted(plots["sizes"], key=lambda cell: -cell["images"])[:COMMON_SIZES]:
        named = ", ".join(f"{cell['width']} × {cell['height']} ({cell['images']:,})" for cell in sizes)
        yield Text(f"Most images are near {named}.")
    waste = next(each for each in report["padding"] if each["batch_size"] == report["batch_size"])
    yield Text(
        f"Padding to the longest of {waste['batch_size']} rows wastes {waste['shuffled']:.0%} shuffled, "
        f"{waste['in_order']:.0%} in the file's order, {waste['by_length']:.0%} grouped by length."
    )


def _length_advice(report: Described) -> Iterator[Text]:
    if advice := report["advice"]["max_length"]:
        now = ["now", f"{report['limit']:,}" if report["limit"] else "none", f"{report['too_long']:,}"]
        rows = [
            [f"keeps {each['percent']}% of answers", f"{each['options']['max_length']:,}", f"{each['too_long']:,}"]
            for each in advice
        ]
        yield from _table(["", _both_names("max_length", advice[0]["trainer_name"]), "rows too long"], [now, *rows])


def _both_names(ours: str, trainers: str) -> str:
    return ours if ours == trainers else f"{ours} ({trainers})"


def _budget_advice(report: Described) -> Iterator[Text]:
    def row(name: str, totals: Described) -> list[str]:
        tokens = totals["tokens"]
        change = "" if totals is report else f"{tokens['total'] / (report['tokens']['total'] or 1) - 1:+.0%}"
        figures = (tokens["visual"], tokens["labelled"], totals["too_long"], totals["rejected"])
        return [name, f"{tokens['total']:,}", change, *(f"{figure:,}" for figure in figures)]

    if advice := report["advice"]["budget"]:
        rows = [row("now", report), *(row(set_flags(each["options"]), each) for each in advice)]
        yield from _table(["", "tokens", "", "visual", "trained", "too long", "rejected"], rows)
        for each in advice:
            if moved := each["boxes_moved"]:
                setting = set_flags(each["options"])
                yield Text(f"{setting} moves the frame of the boxes in {moved:,} of the rows.", "yellow")


def _table(head: list[str], rows: Sequence[list[str]]) -> Iterator[Text]:
    widths = [max(map(len, column)) for column in zip(head, *rows, strict=True)]
    for row in [head, *rows]:
        figures = [cell.rjust(width) for cell, width in zip(row[1:], widths[1:], strict=True)]
        yield Text(printable("  ".join([row[0].ljust(widths[0]), *figures])), "dim" if row is head else "")


def _verdict(report: Described) -> Iterator[Text]:
    first, *others = (Text(printable(each["text"]), VERDICT_STYLES[each["verdict"]]) for each in report["conclusions"])
    yield first
    for group in report["saved_by_setting"]:
        setting = printable(set_flags(group["options"]))
        yield Text(f"{group['rows']:,} of them would have none with {setting}: that is good data.", "green")
    yield from others
    for path in report["written"]:
        yield Text(printable(f"Wrote {path}"))
