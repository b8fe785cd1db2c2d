"""Mounts a view written in JavaScript, with the Python functions that it may call."""

import base64
import logging
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any, get_type_hints

import anyio.to_thread
import gradio as gr
import msgspec

from vlm_inspector import limits
from vlm_inspector.errors import InspectorError
from vlm_inspector.json_text import json_bytes
from vlm_inspector.media.isolation import guarded
from vlm_inspector.render.html import script_literal

STATIC = Path(__file__).parent / "static"


def mount(*scripts: str, calls: Sequence[Callable[[Any], object]] = (), data: object = None) -> gr.HTML:
    """Run these files of static/, joined, once the view is first shown. The last gives the view its id.

    They see `root`, the element to fill; `data`; `vi`, the exports of viewer.js and app.js; Gradio's `upload`;
    and `api`, where each of `calls` is an async function of its name. A call takes
    one argument, checked against its annotation; an InspectorError arrives as an Error with that message. Each
    call has threads of its own, so a slow one holds up no other.
    """
    names = [call.__name__ for call in calls]
    prelude = f"const root = vi.adopt(element), api = vi.connect(server, {names}), data = {script_literal(data)};"
    prelude += f"upload = vi.withinLimit(upload, {limits.UPLOAD_BYTES});"
    return gr.HTML(
        html_template="",
        js_on_load="\n".join([prelude, *(static(script) for script in scripts)]),
        server_functions=[_served(call) for call in calls],
        apply_default_css=False,
        elem_id=f"vi-{Path(scripts[-1].removesuffix('/tab.js')).stem}",
    )


def static(name: str) -> str:
    return (STATIC.parent / name).read_text(encoding="utf-8")


def saved_as(name: str, content: bytes) -> dict[str, str]:
    """A call's reply for `vi.save`, which downloads it. Nothing is left on the server."""
    return {"name": name, "base64": base64.b64encode(content).decode()}


def _served(call: Callable[[Any], object]) -> Callable[[str], Awaitable[str]]:
    request_type = next(iter(get_type_hints(call).values()))
    threads = anyio.CapacityLimiter(limits.CALLS_RUNNING)

    async def serve(body: str) -> str:
        if threads.statistics().tasks_waiting >= limits.CALLS_WAITING:
            return '{"error": "The app is busy. Try again in a moment."}'
        return await anyio.to_thread.run_sync(answer, body, limiter=threads)

    # Both ways it is one string of JSON: Gradio would walk a structure in Python, value by value.
    def answer(body: str) -> str:
        try:
            with guarded():
                reply = {"result": call(parsed(body, request_type))}
        except InspectorError as error:
            reply = {"error": str(error)}
        except Exception:
            logging.getLogger(__name__).exception("%s failed", call.__name__)
            reply = {"error": "Something went wrong inside VLM Inspector. Its log has the details."}
        return json_bytes(reply).decode()

    serve.__name__ = call.__name__
    return serve


def parsed(body: str, request_type: Any) -> Any:
    try:
        return msgspec.json.decode(body, type=request_type)
    except (msgspec.DecodeError, RecursionError, TypeError, UnicodeError) as error:
        raise InspectorError(f"The page sent something that cannot be used: {error}") from None
