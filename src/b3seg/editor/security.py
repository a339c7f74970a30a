"""Who may talk to the server: a page of its own, on this computer or at the end of a tunnel to it."""

import re
import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection, Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 256 * 1024  # of a request; the longest stroke of the brush fits
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")  # a tunnel may change the port
_SPENT = (
    "This address works once, and has been used. Open the one that b3seg edit printed. If the editor never "
    "opened, another user of this computer may have it: stop b3seg edit, and start it with --no-browser."
)
_HEADERS = {
    # Spark sorts in WebAssembly, in a worker that it makes from a blob.
    "Content-Security-Policy": "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src blob:; "
    "style-src 'self'; img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The token travels in the query and not in a cookie, which every port of localhost would be sent.

    `once` is traded for the token a single time. It is for a browser's command line, which other users see.
    """

    def __init__(self, app: ASGIApp, token: str, once: str) -> None:
        self._app, self._token, self._once = app, token, once
        self._traded = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "http":
            answer = self._own_answer(Request(scope))
            await (answer or self._app)(scope, receive, send_with_headers)

    def _own_answer(self, request: HTTPConnection) -> Response | None:
        """None for a request that may pass."""
        headers, host = request.headers, request.headers.get("host", "")
        if not _LOOPBACK.fullmatch(host):
            return PlainTextResponse("The editor answers only as localhost. Use an SSH tunnel.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("The editor answers only its own page.", 403)
        if _gives(request, "once", self._once):
            traded, self._traded = self._traded, True
            return (
                PlainTextResponse(_SPENT, 403) if traded else RedirectResponse(f"/?token={self._token}", 303)
            )
        if not _gives(request, "token", self._token):
            return PlainTextResponse("Open the whole address that b3seg edit printed, with its token.", 403)
        length = headers.get("content-length", "0")
        if "transfer-encoding" in headers or not length.isdecimal() or int(length) > MOST_BYTES:
            return PlainTextResponse(f"A request must state its length, of {MOST_BYTES} bytes at most.", 413)
        return None


def _gives(request: HTTPConnection, name: str, secret: str) -> bool:
    return secrets.compare_digest(request.query_params.get(name, "").encode(), secret.encode())
