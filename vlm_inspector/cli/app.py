"""`vlm-inspector app`"""

from typing import Annotated

import typer

from vlm_inspector.cli.arguments import Config, MediaRoot, OptionalDataset, Settings, parse_settings


def command(
    file: OptionalDataset = None,
    recipe: Annotated[
        str | None, typer.Option("--recipe", "-r", metavar="NAME", help="Open on this recipe, or on your own .py file.")
    ] = None,
    settings: Settings = None,
    media_root: MediaRoot = None,
    config: Config = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. On any but loopback, visitors reach only their uploads.")
    ] = "127.0.0.1",
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="By default, the first free from 7860.")] = None,
    browser: Annotated[bool, typer.Option(help="Open the page in a browser.")] = True,
) -> None:
    """Open the app. With a dataset or a config, it starts on its audit."""
    from vlm_inspector.examples import OPENING_RECIPE
    from vlm_inspector.recipes import trusted_name
    from vlm_inspector.ui.app import launch
    from vlm_inspector.ui.dataset_files import opening

    name, options, source = recipe and trusted_name(recipe), parse_settings(settings), None
    if file or config:
        source, name, options = opening(file, config, media_root, name, options)
    launch(host, port, browser, recipe=name or OPENING_RECIPE, options=options, source=source).block_thread()
