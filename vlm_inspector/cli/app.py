"""`vlm-inspector app`"""

from pathlib import Path
from typing import Annotated

from vlm_inspector.cli import flags
from vlm_inspector.cli.arguments import (
    Config,
    MediaRoot,
    OptionalDataset,
    Settings,
    TrainerPython,
    TrustRemoteCode,
    parse_settings,
)
from vlm_inspector.errors import InspectorError


def _require_gradio() -> None:
    from importlib.metadata import distributions

    # LLaMA-Factory installs an older one.
    if not any(found.version.startswith("6.") for found in distributions(name="gradio")):
        raise InspectorError(
            "The app needs Gradio 6 and an environment of its own. Make one, and in a clone of VLM Inspector, run: "
            "pip install ."
        )


def _start_trainer(config: Path | str | None, python: str | None, trusts: bool, is_local: bool) -> None:
    """Never for strangers, whose rows could have the trainer open any file."""
    from vlm_inspector.configs import keep_warm
    from vlm_inspector.inputs import has_config_name

    if is_local and config and (isinstance(config, Path) or has_config_name(config)):
        keep_warm(config, python, trusts)
    elif python and python.lower() != "none":
        why = "needs the trainer's config (--config)" if is_local else "is not for an app that others can reach"
        raise InspectorError(f"--trainer-python {why}.")


def command(
    file: OptionalDataset = None,
    recipe: Annotated[
        str | None, flags.Option("--recipe", "-r", metavar="NAME", help="Open on this recipe, or on your own .py file.")
    ] = None,
    settings: Settings = None,
    media_root: MediaRoot = None,
    config: Config = None,
    trainer_python: TrainerPython = None,
    trust_remote_code: TrustRemoteCode = False,
    host: Annotated[
        str, flags.Option(help="The address to listen on. On any but loopback, visitors reach only their uploads.")
    ] = "127.0.0.1",
    port: Annotated[int | None, flags.Option(min=1, max=65535, help="By default, the first free from 7860.")] = None,
    browser: Annotated[bool, flags.Option(help="Open the page in a browser.")] = True,
    share: Annotated[bool, flags.Option("--share", help="Also open a public link, through Gradio's tunnel.")] = False,
    public: Annotated[
        bool, flags.Option("--public", help="Treat visitors as strangers even on loopback, as behind a proxy.")
    ] = False,
    allow: Annotated[
        list[Path] | None,
        flags.Option(metavar="DIR", envvar="VLM_INSPECTOR_ALLOW", help="A folder that strangers may read."),
    ] = None,
    model: Annotated[
        list[str] | None,
        flags.Option(metavar="NAME", envvar="VLM_INSPECTOR_MODELS", help="A model or tokenizer that they may load."),
    ] = None,
    auth: Annotated[
        str | None, flags.Option(metavar="[USER:]PASSWORD", envvar="VLM_INSPECTOR_AUTH", help="Ask for a password.")
    ] = None,
) -> None:
    """Open the app. With a dataset or a config, it starts on its audit."""
    _require_gradio()
    from vlm_inspector.examples import OPENING_RECIPE
    from vlm_inspector.recipes import trusted_name
    from vlm_inspector.ui.app import launch
    from vlm_inspector.ui.policy import Policy
    from vlm_inspector.ui.tabs.dataset.files import opening

    policy = Policy.for_host(host, share or public, allow or (), model or ())
    _start_trainer(config or file, trainer_python, trust_remote_code, policy.local)
    name, options, source = recipe and trusted_name(recipe), parse_settings(settings), None
    if file or config:
        source, name, options = opening(file, config, media_root, name, options)
    app = launch(host, port, browser, policy, name or OPENING_RECIPE, options, source, auth, share)
    app.block_thread()
