import sys
from typing import Annotated

from vlm_inspector.cli import flags
from vlm_inspector.cli.arguments import AsJson, print_json
from vlm_inspector.errors import InspectorError

Message = Annotated[
    list[str] | None, flags.Argument(metavar="[MESSAGE]", help="A message or traceback. Without it, stdin is read.")
]


def command(message: Message = None, as_json: AsJson = False) -> None:
    """Name the faults that can be behind a trainer's error message."""
    from rich.console import Console
    from rich.padding import Padding

    from vlm_inspector.checks.diagnose import diagnose
    from vlm_inspector.render.text import printable

    text = " ".join(message or [])
    if text in ("", "-") and not sys.stdin.isatty():
        text = sys.stdin.buffer.read().decode(errors="replace")
    if not text.strip():
        raise InspectorError("Give the trainer's message as an argument, or pipe its log in.")
    diagnosis = diagnose(text)
    if as_json:
        print_json(diagnosis)
        return
    console = Console(markup=False, highlight=False, emoji=False)
    for note in diagnosis.notes:
        console.print(printable(note), end="\n\n")
    for suspect in diagnosis.suspects:
        console.print(f"{suspect.code} ({suspect.severity})", style="bold")
        console.print(Padding(f"{suspect.what}\nFix: {suspect.fix}", (0, 0, 1, 2), expand=False))
    if diagnosis.data_at_fault is False:
        return
    if not diagnosis.suspects:
        console.print("No known data fault prints this message.")
    console.print("To check your rows: vlm-inspector audit FILE --recipe NAME")
