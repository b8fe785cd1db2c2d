"""`vlm-inspector app`"""

from pathlib import Path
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
    share: Annotated[bool, typer.Option("--share", help="Also open a public link, through Gradio's tunnel.")] = False,
    public: Annotated[
        bool, typer.Option("--public", help="Treat visitors as strangers even on loopback, as behind a proxy.")
    ] = False,
    allow: Annotated[
        list[Path] | None,
        typer.Option(metavar="DIR", envvar="VLM_INSPECTOR_ALLOW", help="A folder that strangers may read."),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", envvar="VLM_INSPECTOR_MODELS", help="A model or tokenizer that they may load."),
    ] = None,
    auth: Annotated[
        str | None, typer.Option(metavar="[USER:]PASSWORD", envvar="VLM_INSPECTOR_AUTH", help="Ask for a password.")
    ] = None,
) -> None:
    """Open the app. With a dataset or a config, it starts on its audit."""
    from vlm_inspector.examples import OPENING_RECIPE
    from vlm_inspector.recipes import trusted_name
    from vlm_inspector.ui.app import launch
    from vlm_inspector.ui.policy import Policy
    from vlm_inspector.ui.tabs.dataset.files import opening

    policy = Policy.for_host(host, share or public, allow or (), model or ())
    name, options, source = recipe and trusted_name(recipe), parse_settings(settings), None
    if file or config:
        source, name, options = opening(file, config, media_root, name, options)
    app = launch(host, port, browser, policy, name or OPENING_RECIPE, options, source, auth, share)
    app.block_thread()
