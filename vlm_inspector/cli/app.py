"""`vlm-inspector app`"""

from typing import Annotated

import typer


def command(
    host: Annotated[
        str, typer.Option(help="The address to listen on. On any but loopback, visitors reach only their uploads.")
    ] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default, the first free from 7860.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Open the app."""
    from vlm_inspector.ui.app import launch

    launch(host, port, open_browser=browser).block_thread()
