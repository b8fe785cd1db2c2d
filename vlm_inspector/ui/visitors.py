"""Who is asking, so that long work can be shared out, and what a page asks when it has lost touch."""

import secrets

from starlette.requests import Request, cookie_parser
from starlette.responses import JSONResponse, Response

from vlm_inspector.ui.gradio_adapter import current_request, has_login, is_let_in
from vlm_inspector.ui.policy import Policy

COOKIE = "vlm-inspector-visitor"


def current(policy: Policy) -> str | None:
    """A browser, or else an address. None for the app's owner, who shares with nobody."""
    if policy.local or not (request := current_request()):
        return None
    headers = request.headers
    address = f"{request.client.host} {headers.get('x-forwarded-for', '')}"
    return cookie_parser(headers.get("cookie", "")).get(COOKIE) or address


async def greeting(request: Request, run: str) -> Response:
    """For static/connection.js. `run` is new each time that the app starts."""
    told = {"run": run, "hasLogin": has_login(request), "isLetIn": await is_let_in(request)}
    response = JSONResponse(told, headers={"Cache-Control": "no-store"})
    if COOKIE not in request.cookies:
        response.set_cookie(COOKIE, secrets.token_urlsafe(16), httponly=True)
    return response
