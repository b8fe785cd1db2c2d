"""How a command that goes through a whole dataset shows its progress, and ends."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from vlm_inspector.cli import arguments as shared
from vlm_inspector.cli import flags
from vlm_inspector.findings import Severity

if TYPE_CHECKING:
    from vlm_inspector.auditing.report import Report
    from vlm_inspector.auditing.run import Progress


def finish(report: "Report", save: Path | None, force: bool, as_json: bool, fail_on: Severity) -> None:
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
def progress_line() -> Iterator[Callable[["Progress"], None]]:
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
