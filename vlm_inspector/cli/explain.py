from typing import Annotated

from vlm_inspector.cli import flags


def command(code: Annotated[str | None, flags.Argument(metavar="[CODE]")] = None) -> None:
    """Say what a finding means and how to fix it, or list every code."""
    from rich.console import Console

    from vlm_inspector.checks import CHECKS, known_codes, manual

    console = Console(markup=False, highlight=False, emoji=False)
    if code is None:
        for title, checks in manual.by_family().items():
            console.print(title, style="bold")
            for check in checks:
                console.print(f"  {check.code:<26}{check.severity}")
        return
    known_codes([code])
    console.print(f"{code} ({CHECKS[code].severity})\n", style="bold")
    console.print("\n\n".join(manual.paragraphs(CHECKS[code])))
