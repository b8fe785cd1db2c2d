"""Every use of Gradio's insides in Python. The page's are in static/gradio.js and static/gradio.css.

test_gradio_adapter.py, in tests/server and in tests/browser, fails when one of them moves.
"""

import re
import weakref
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

import gradio as gr
import msgspec
from gradio.context import LocalContext
from gradio.events import api
from gradio.server_messages import ProcessCompletedMessage
from gradio.utils import get_upload_folder
from gradio_client.utils import strip_invalid_filename_characters as safe_file_name
from starlette.requests import Request

__all__ = ["api", "safe_file_name"]

UPLOAD, FILE = "/gradio_api/upload", "/gradio_api/file="
DROPPED = "This reply was not collected in time. Call again, and collect each reply as it comes."
UNCOLLECTED_BYTES = 8 << 20  # of the replies that wait for their callers, as JSON
MOST_MESSAGES = 10_000  # that wait in one session

# Gradio has many more routes. Some fetch a URL, some run FFmpeg on an upload, and some ask for no password.
needs_no_login = re.compile(
    r"/(login|favicon\.ico|theme\.css|robots\.txt|manifest\.json|(assets|static|svelte)/.+|gradio_api/startup-events)?/?"
).fullmatch
needs_login = re.compile(
    r"/(config|gradio_api/(info|upload|component_server|cancel|reset|queue/(join|data)|(call|heartbeat)/.+))/?"
).fullmatch


def upload_folder() -> Path:
    return Path(get_upload_folder())


def scripted_component(element_id: str, view: str, functions: list[Callable[[str], Awaitable[str]]]) -> None:
    """An empty component that hands itself, and the JSON in `view`, to `mount` in static/main.js."""
    gr.HTML(
        html_template="",
        js_on_load=f"vi.mount({{ element, server, upload }}, {view})",
        server_functions=[*functions],
        apply_default_css=False,
        elem_id=element_id,
    )


def current_request() -> Any:
    """Of the page's call or the API's that this thread is answering, if any. It has `headers` and `client`."""
    return LocalContext.request.get(None)


def has_login(request: Request) -> bool:
    return bool(request.app.auth)


def log_out(request: Request) -> None:
    """Gradio's own route would log out everyone who gave the same name."""
    for token in request.cookies.values():
        request.app.tokens.pop(token, None)


async def is_let_in(request: Request) -> bool:
    return not has_login(request) or bool(await request.app.get_current_user(request))


def never_download(blocks: gr.Blocks) -> None:
    """Gradio fetches whatever looks like a file, at any depth of a call or its reply. It then passes as it is."""

    async def leave(path: str) -> str:
        return path

    block: Any
    for block in blocks.blocks.values():
        block.async_move_resource_to_block_cache = leave
        block.move_resource_to_block_cache = str


def bound_replies(blocks: gr.Blocks) -> None:
    """Gradio keeps a reply until it is collected, and a copy of each call and reply in its session."""
    queue: Any = blocks._queue
    send, sessions = queue.send_message, queue.pending_messages_per_session
    waiting: list[tuple[weakref.ref[ProcessCompletedMessage], int]] = []  # newest first, with sizes

    def send_message(event: Any, message: Any) -> None:
        if event.session_hash in sessions:
            send(event, message)
        if not isinstance(message, ProcessCompletedMessage):
            return
        blocks.state_holder.session_data.pop(event.session_hash, None)
        blocks.state_holder.time_last_used.pop(event.session_hash, None)
        waiting.insert(0, (weakref.ref(message), len(msgspec.json.encode(message.output, enc_hook=str))))
        waiting[:] = _drop_oldest([each for each in waiting if each[0]()])
        if event.session_hash in sessions and sessions[event.session_hash].qsize() > MOST_MESSAGES:
            del sessions[event.session_hash]
        for ended in queue.pending_event_ids_session.keys() - sessions.keys():
            del queue.pending_event_ids_session[ended]

    queue.send_message = send_message


def _drop_oldest(replies: list[tuple[Any, int]]) -> list[tuple[Any, int]]:
    """The two newest stay whatever their size, since their callers may be on their way."""
    size = sum(size for _, size in replies)
    while len(replies) > 2 and size > UNCOLLECTED_BYTES:
        reference, dropped = replies.pop()
        size -= dropped
        if reply := reference():
            reply.output, reply.success = {"error": DROPPED}, False
    return replies
