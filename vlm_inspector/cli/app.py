"""`vlm-inspector app`"""

from typing import Annotated

import typer

from vlm_inspector.cli.arguments import Settings, parse_settings


def command(
    recipe: Annotated[
        str | None, typer.Option("--recipe", "-r", metavar="NAME", help="Open on this recipe, or on your own .py file.")
    ] = None,
    settings: Settings = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. On any but loopback, visitors reach only their uploads.")
    ] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default, the first free from 7860.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Open the app."""
    from vlm_inspector.examples import OPENING_RECIPE
    from vlm_inspector.recipes import trusted_name
    from vlm_inspector.ui.app import launch

    name = trusted_name(recipe or OPENING_RECIPE)
    launch(host, port, browser, recipe=name, options=parse_settings(settings)).block_thread()
