"""The routes, and uvicorn on a loopback socket."""

import secrets
import socket
from collections.abc import Awaitable, Callable
from types import FrameType

import uvicorn
from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    Response,
    StreamingResponse,
)
from starlette.routing import Route
from starlette.types import ASGIApp

from b3seg.editor import wire
from b3seg.editor.bundle import STATIC
from b3seg.editor.commands import Command, Pick
from b3seg.editor.security import Guard
from b3seg.editor.session import Session
from b3seg.errors import B3SegError, InputError

PATIENCE = 20.0  # seconds for which a request for news is held
_BINARY = "application/octet-stream"
_ASSETS = {"editor.js": "text/javascript", "editor.css": "text/css"}
_COMMAND: TypeAdapter[Command] = TypeAdapter(Command)


def application(session: Session, token: str, once: str) -> ASGIApp:
    def page(request: Request) -> Response:
        return HTMLResponse((STATIC / "index.html").read_text("utf-8").replace("{{token}}", token))

    def asset(request: Request) -> Response:
        name = request.path_params["name"]
        return FileResponse(STATIC / name, media_type=_ASSETS[name]) if name in _ASSETS else _missing()

    async def state(request: Request) -> Response:
        after = TypeAdapter(int).validate_python(request.query_params.get("after", 0))
        return Response(await session.board.frame(after, PATIENCE), media_type=_BINARY)

    def block(request: Request) -> Response:
        splats = session.block(request.path_params["key"])
        return _missing() if splats is None else StreamingResponse(wire.planes(splats), media_type=_BINARY)

    async def command(request: Request) -> Response:
        return JSONResponse({"ticket": session.submit(_COMMAND.validate_json(await request.body()))}, 202)

    async def pick(request: Request) -> Response:
        asked = Pick.model_validate_json(await request.body())
        return JSONResponse(await run_in_threadpool(session.pick, asked))

    def download(request: Request) -> Response:
        path = session.exports.get(request.path_params["name"])
        return FileResponse(path, filename=path.name) if path and path.is_file() else _missing()

    routes = [
        Route("/", page),
        Route("/{name}", asset),
        Route("/api/state", state),
        Route("/api/blocks/{key}", block),
        Route("/api/command", command, methods=["POST"]),
        Route("/api/pick", pick, methods=["POST"]),
        Route("/api/bounds", lambda request: JSONResponse(session.bounds())),
        Route("/api/exports/{name}", download),
    ]
    refusals: dict[type[Exception], Callable[..., Awaitable[Response]]] = dict.fromkeys(
        (ValidationError, B3SegError), _refuse
    )
    return Guard(Starlette(routes=routes, exception_handlers=refusals), token, once)


def _missing() -> Response:
    raise HTTPException(404)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return PlainTextResponse(f"Bad request: {'.'.join(map(str, first['loc']))}: {first['msg']}.", 400)
    return PlainTextResponse(str(error), 409)


def listen(port: int) -> socket.socket:
    """Port 0 takes any that is free."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on port {port} ({error.strerror}). Choose another with --port, or leave that out."
        ) from error


class Server(uvicorn.Server):
    """Serves a session from `serve_forever` until Ctrl-C or `stop`."""

    def __init__(self, session: Session, listener: socket.socket) -> None:
        token, once = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        root = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        self.url, self.single_use_url = f"{root}?token={token}", f"{root}?once={once}"
        self._session, self._listener = session, listener
        options = {"lifespan": "off", "ws": "none", "log_level": "error", "timeout_graceful_shutdown": 2}
        super().__init__(uvicorn.Config(application(session, token, once), **options))  # type: ignore[arg-type]

    def serve_forever(self) -> None:
        self.run([self._listener])

    def stop(self) -> None:
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._session.board.close()
        await super().shutdown(sockets)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Ctrl-C is how the editor ends, so it is not raised again as an interruption."""
        self.stop()
