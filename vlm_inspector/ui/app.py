"""Builds and starts the app."""

import os
import secrets
from collections.abc import Callable, Mapping

import gradio as gr
from starlette.middleware import Middleware

from vlm_inspector import limits
from vlm_inspector.errors import InspectorError
from vlm_inspector.examples import EXAMPLES, OPENING_EXAMPLE, OPENING_RECIPE
from vlm_inspector.media import isolation
from vlm_inspector.ui import endpoints, gradio_adapter, links, uploads
from vlm_inspector.ui.gate import Gate
from vlm_inspector.ui.head import STATIC, head
from vlm_inspector.ui.policy import LOOPBACK, Policy
from vlm_inspector.ui.state import Current, EditorSample
from vlm_inspector.ui.tabs.batch import tab as batch
from vlm_inspector.ui.tabs.compare import tab as compare
from vlm_inspector.ui.tabs.dataset import tab as dataset
from vlm_inspector.ui.tabs.dataset.files import Source
from vlm_inspector.ui.tabs.diagnose import tab as diagnose
from vlm_inspector.ui.tabs.inspect import tab as inspect
from vlm_inspector.ui.tabs.model import tab as model
from vlm_inspector.ui.views import View, mount


def tabs(policy: Policy, source: Source | None = None) -> dict[str, View]:
    return {
        "Inspect": inspect.view(policy),
        "Dataset": dataset.view(policy, source),
        "Batch": batch.view(policy),
        "Compare": compare.view(policy),
        "Model": model.view(policy),
        "Paste an error": diagnose.view(policy),
    }


def build(policy: Policy, source: Source | None = None) -> gr.Blocks:
    with gr.Blocks(title="VLM Inspector", analytics_enabled=False, fill_width=True) as blocks:
        mount(links.view(policy))
        with gr.Tabs(elem_id="vi-tabs", selected=_opening_tab(source), overflow_behavior="wrap"):
            for title, view in tabs(policy, source).items():
                with gr.Tab(title, id=title.lower()):
                    mount(view)
        endpoints.build(policy)
    blocks.queue(max_size=limits.CALLS_WAITING)
    gradio_adapter.bound_replies(blocks)
    if not policy.local:
        gradio_adapter.never_download(blocks)
    return blocks  # type: ignore[no-any-return]


def launch(
    host: str = "127.0.0.1",
    port: int | None = None,
    open_browser: bool = False,
    policy: Policy | None = None,
    recipe: str = OPENING_RECIPE,
    options: Mapping[str, object] | None = None,
    source: Source | None = None,
    auth: str | None = None,
    share: bool = False,
) -> gr.Blocks:
    """Serve in the background, until `close()`. With `source`, the page opens on its audit."""
    os.environ |= {"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_DISABLE_TELEMETRY": "1"}
    policy = policy or Policy.for_host(host, public=share)
    if policy.local and (share or host not in LOOPBACK):
        raise InspectorError("An app that others can reach cannot give its visitors the run of this machine.")
    login = None if auth is None else _login(auth)
    uploads.start(limits.KEPT_HOURS_LOCALLY if policy.local else limits.KEPT_HOURS)
    isolation.warm_up()
    policy.recipe(recipe, options or {})  # a wrong name or value is reported before anything starts
    opening = Current(recipe, dict(options or {}), EditorSample.of(EXAMPLES[OPENING_EXAMPLE].sample()))
    blocks = build(policy, source)
    try:
        _, url, link = blocks.launch(
            server_name=host,
            server_port=port,
            inbrowser=open_browser,
            share=share,
            auth=login,
            auth_message="Any name will do. Only the password is checked." if auth and _takes_any_name(auth) else None,
            app_kwargs={"middleware": [Middleware(Gate, policy)]},
            max_file_size=limits.UPLOAD_BYTES,
            mcp_server=False,
            num_workers=0,  # they would serve files past the gate
            prevent_thread_lock=True,
            quiet=True,
            theme=_theme(),
            head=head(opening, _opening_tab(source), policy),
            favicon_path=STATIC / "icon.svg",
            footer_links=[],
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
            state_session_capacity=limits.CALLS_WAITING,  # the browser holds the state, so these are empty
        )
    except OSError as error:
        raise InspectorError(f"Cannot listen on {host}, port {port or 7860}. Try another --port or --host.") from error
    print(f"VLM Inspector is at {url} (Ctrl+C stops it)", flush=True)
    if share:
        print(f"Anyone with this link can use it: {link}" if link else "No share link could be made.", flush=True)
    return blocks


def _opening_tab(source: Source | None) -> str:
    return "dataset" if source else "inspect"


def _takes_any_name(auth: str) -> bool:
    return auth.startswith(":") or ":" not in auth


def _login(auth: str) -> Callable[[str, str], bool]:
    """`auth` is USER:PASSWORD, or a password that goes with any name."""
    user, password = auth.split(":", 1) if ":" in auth else ("", auth)
    if not password:
        raise InspectorError("--auth needs a password: PASSWORD or USER:PASSWORD.")
    return lambda name, typed: secrets.compare_digest(typed.encode(), password.encode()) and user in ("", name)


def _theme() -> gr.themes.Base:
    """Makes Gradio's own components match theme.css, with no font to download."""
    theme = gr.themes.Base(
        primary_hue="sky", neutral_hue="zinc", font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]
    )
    return theme.set(
        body_background_fill="#f7f7f8",
        body_background_fill_dark="#0f0f11",
        block_background_fill_dark="#19191c",
        block_radius="10px",
        color_accent="#0072b2",
        button_primary_background_fill="#0072b2",
        button_primary_background_fill_dark="#0072b2",
    )
