"""Builds and starts the app."""

import os
from collections.abc import Mapping
from functools import partial

import gradio as gr

from vlm_inspector.errors import InspectorError
from vlm_inspector.examples import EXAMPLES, OPENING_EXAMPLE, OPENING_RECIPE
from vlm_inspector.render.html import script_literal, viewer_script, viewer_style
from vlm_inspector.render.report_html import report_script, report_style
from vlm_inspector.ui import batch, compare, dataset, diagnose, header, inspect, model
from vlm_inspector.ui.dataset_files import Source
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.shared import Shared
from vlm_inspector.ui.state import Current, Draft
from vlm_inspector.ui.views import STATIC, static

TABS = {
    "Inspect": inspect.build,
    "Dataset": dataset.build,
    "Batch": batch.build,
    "Compare": compare.build,
    "Model": model.build,
    "Paste an error": diagnose.build,
}


def build(policy: Policy, source: Source | None = None) -> gr.Blocks:
    tabs = TABS | {"Dataset": partial(dataset.build, opening=source)}
    with gr.Blocks(title="VLM Inspector", analytics_enabled=False, fill_width=True) as blocks:
        header.build()
        shared = Shared(policy)
        with gr.Tabs(elem_id="vi-tabs", selected="dataset" if source else None):
            for title, build_tab in tabs.items():
                with gr.Tab(title, id=title.lower()):
                    build_tab(shared)
    return blocks  # type: ignore[no-any-return]


def launch(
    host: str = "127.0.0.1",
    port: int | None = None,
    open_browser: bool = False,
    policy: Policy | None = None,
    recipe: str = OPENING_RECIPE,
    options: Mapping[str, object] | None = None,
    source: Source | None = None,
) -> gr.Blocks:
    """Serve in the background, until `close()`. With `source`, the page opens on its audit."""
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    policy = policy or Policy.for_host(host)
    policy.recipe(recipe, options or {})  # a wrong name or value is reported before anything starts
    opening = Current(recipe, dict(options or {}), Draft.of(EXAMPLES[OPENING_EXAMPLE].sample()))
    blocks = build(policy, source)
    try:
        _, url, _ = blocks.launch(
            server_name=host,
            server_port=port,
            inbrowser=open_browser,
            share=False,
            prevent_thread_lock=True,
            quiet=True,
            theme=_theme(),
            head=_head(opening),
            favicon_path=STATIC / "icon.svg",
            footer_links=[],
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
        )
    except OSError as error:
        raise InspectorError(f"Cannot listen on {host}, port {port or 7860}. Try another --port or --host.") from error
    print(f"VLM Inspector is at {url} (Ctrl+C stops it)", flush=True)
    return blocks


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


def _head(opening: Current) -> str:
    """Every .css file in static/ is included, so a tab may bring its own."""
    style = "\n".join([viewer_style(), report_style(), *(static(path.name) for path in sorted(STATIC.glob("*.css")))])
    start = script_literal({"recipes": header.catalogue(), "state": opening})
    exports = f"{{ ...{viewer_script()}, ...{report_script()} }}"
    script = f"window.vi ??= ((vi, start) => {{ {static('app.js')} }})({exports}, {start});"
    return f"<style>{style}</style><script>{script}</script>"
