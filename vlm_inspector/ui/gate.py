"""What every request passes before Gradio sees it."""

import re
import secrets
from urllib.parse import urlsplit

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from vlm_inspector import limits
from vlm_inspector.ui import uploads, visitors
from vlm_inspector.ui.gradio_adapter import FILE, UPLOAD, is_let_in, log_out, needs_login, needs_no_login
from vlm_inspector.ui.policy import LOOPBACK, Policy


class Gate:
    def __init__(self, app: ASGIApp, policy: Policy) -> None:
        self._app, self._policy = app, policy
        self._run = secrets.token_hex(8)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, path = Request(scope), scope["path"].removeprefix(scope.get("root_path", ""))
        most = limits.UPLOAD_BYTES if path.rstrip("/") == UPLOAD else limits.REQUEST_BYTES
        receive = _limited(receive, most)
        try:
            if self._policy.local:
                _check_own_page(request)
            answer = await self._answerer(Request(scope, receive), path, most)
        except HTTPException as refusal:
            answer = PlainTextResponse(refusal.detail, refusal.status_code)
        return await answer(scope, receive, send)

    async def _answerer(self, request: Request, path: str, most: int) -> ASGIApp:
        if path == "/alive":
            return await visitors.greeting(request, self._run)
        if (request.method, path) == ("POST", "/logout"):
            log_out(request)
            return Response(status_code=204)
        await _check_route(request, path)
        _check_size(int(request.headers.get("content-length", 0)), most)
        return await uploads.receive(request) if path.rstrip("/") == UPLOAD else self._app


def _check_own_page(request: Request) -> None:
    """A local app opens any file, so no other site's page may call it, under its own name or under this one."""
    headers = request.headers
    host = headers.get("host", "")
    if re.sub(r":\d+$", "", host) not in LOOPBACK or "x-forwarded-for" in headers or "forwarded" in headers:
        raise HTTPException(403, "This app answers only at localhost. Behind a proxy, start it with --public.")
    is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    is_link = request.method == "GET" and headers.get("sec-fetch-mode") == "navigate"
    if (is_foreign and not is_link) or urlsplit(headers.get("origin", f"//{host}")).netloc != host:
        raise HTTPException(403, "This app answers only its own page.")


async def _check_route(request: Request, path: str) -> None:
    if needs_no_login(path) and "deep_link" not in request.query_params:
        return
    if not await is_let_in(request):
        raise HTTPException(401, "Log in first.")
    if not (needs_login(path) or (path.startswith(FILE) and _is_upload(path.removeprefix(FILE)))):
        raise HTTPException(404)


def _is_upload(path: str) -> bool:
    return "://" not in path and ".." not in re.split(r"[\\/]", path) and uploads.owner_of(path) is not None


def _check_size(size: int, most: int) -> None:
    if size > most:
        raise HTTPException(413, f"This is more than the limit of {most >> 20:,} MB.")


def _limited(receive: Receive, most: int) -> Receive:
    """For a request that does not state its length."""
    size = 0

    async def counted() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        _check_size(size, most)
        return message

    return counted
