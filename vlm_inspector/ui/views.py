"""Mounts a view written in JavaScript, with the Python functions that it may call."""

import base64
import logging
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypedDict, get_type_hints

import anyio.to_thread
import msgspec
from msgspec import Struct

from vlm_inspector import limits
from vlm_inspector.errors import InspectorError
from vlm_inspector.json_text import json_bytes
from vlm_inspector.media.isolation import guarded
from vlm_inspector.render.html import script_literal
from vlm_inspector.ui.gradio_adapter import scripted_component
from vlm_inspector.ui.wording import for_page


class View(Struct, frozen=True):
    """A part of the page. Its script, which static/main.js lists under `name`, runs once it is first shown.

    The script gets `data`, and each of `calls` as an async function of its name. A call takes one argument, checked
    against its annotation; an InspectorError arrives as an Error with that message. Each call has threads of its own,
    so a slow one holds up no other.
    """

    name: str
    calls: Sequence[Callable[[Any], object]] = ()
    data: Struct | None = None


class SavedFile(TypedDict):
    name: str
    base64: str


def mount(view: View) -> None:
    described = {"name": view.name, "calls": [call.__name__ for call in view.calls], "data": view.data}
    scripted_component(f"vi-{view.name}", script_literal(described), [_served(call) for call in view.calls])


def saved_as(name: str, content: bytes) -> SavedFile:
    """A call's reply for `save` in files.js, which downloads it. Nothing is left on the server."""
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
        return for_page(json_bytes(reply).decode())

    serve.__name__ = call.__name__
    return serve


def parsed(body: str, request_type: Any) -> Any:
    try:
        return msgspec.json.decode(body, type=request_type)
    except (msgspec.DecodeError, RecursionError, TypeError, UnicodeError) as error:
        raise InspectorError(f"The page sent something that cannot be used: {error}") from None
