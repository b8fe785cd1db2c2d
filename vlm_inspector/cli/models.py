"""What `chat` and `score` share."""

import sys
from typing import TYPE_CHECKING, Annotated

import click

from vlm_inspector.cli import flags
from vlm_inspector.render.text import printable

if TYPE_CHECKING:
    from vlm_inspector.inference import Model

ModelName = Annotated[
    str | None,
    flags.Option("--model", "-m", metavar="NAME", help="A Hub id or folder. The default suits this machine."),
]
EngineName = Annotated[str, flags.Option("--engine", metavar="NAME", help="torch or sglang.")]
Device = Annotated[str | None, flags.Option(metavar="NAME", help="cuda, mps or cpu. The default is the best there is.")]
Dtype = Annotated[str | None, flags.Option(metavar="NAME", help="float32 (on a CPU), bfloat16 (on a GPU) or float16.")]
Yes = Annotated[bool, flags.Option("--yes", "-y", help="Download without asking.")]


def note(text: str) -> None:
    print(printable(text), file=sys.stderr)


def open_model(name: str | None, engine: str, device: str | None, dtype: str | None, yes: bool) -> "Model":
    """Shows the size and licence first, then the download's progress."""
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    from vlm_inspector.inference import default_model, load_model, offer
    from vlm_inspector.inference.loading import require_engine

    require_engine(engine)
    offered = offer(default_model(device) if name is None else name)
    note(str(offered))
    if offered.download_bytes and not yes and sys.stdin.isatty():
        click.confirm("Download it?", default=True, abort=True, err=True)
    columns = BarColumn(), DownloadColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), disable=not offered.download_bytes) as bar:
        task = bar.add_task("", total=offered.download_bytes)
        return load_model(
            offered.name, engine, device=device, dtype=dtype, progress=lambda done, _: bar.update(task, completed=done)
        )
