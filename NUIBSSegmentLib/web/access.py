"""Lets only the user's own browser tab reach the app, and keeps that tab off the network."""

from __future__ import annotations

import secrets

from aiohttp import web
from aiohttp.typedefs import Handler

HOST = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' 'unsafe-eval' blob: data:; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
}


class Gate:
    """A token in the address is swapped for a cookie, which every request needs, the websocket's too.

    :ivar ticket: a token that works once. A browser is started with it, since other users can read a command line.
    """

    def __init__(self) -> None:
        self.token, self.ticket = secrets.token_urlsafe(), secrets.token_urlsafe()
        self._cookie = f"nuibs-{secrets.token_hex(4)}"

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Pass a request on only if it has the cookie, and comes from the app's own page."""
        offered = request.query.get("token", "")
        if _is(offered, self.token) or _is(offered, self.ticket):
            if _is(offered, self.ticket):
                self.ticket = secrets.token_urlsafe()
            response = web.Response(status=303, headers={"Location": "/index.html"} | HEADERS)
            response.set_cookie(self._cookie, self.token, httponly=True, samesite="Lax")
            return response
        own_origin = f"http://{request.host}"  # a page from another local port is sent the cookie too
        if (
            not _is(request.cookies.get(self._cookie, ""), self.token)
            or request.headers.get("Origin", own_origin) != own_origin
        ):
            return web.Response(status=403, text="Open the address that 'nuibs app' printed, with its token.")
        answer = await handler(request)
        if not answer.prepared:
            answer.headers.update(HEADERS)
        return answer


def _is(offered: str, secret: str) -> bool:
    return secrets.compare_digest(offered.encode(errors="replace"), secret.encode())
