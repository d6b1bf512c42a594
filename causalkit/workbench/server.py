"""The web server: who may ask, and the two kinds of request, a page's files and a job."""

import asyncio
import secrets
import socket
from collections.abc import Callable, Generator
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import Message, Receive, Scope, Send

from .files import MOST_UPLOAD, Files
from .workers import Workers

USUAL_PORT = 8642
_MOST_BODY = MOST_UPLOAD * 3 // 2
"""A file comes in Base64, beside the text of the model."""
_WRITING = ("save", "add_case")
_HEADERS = {
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' blob:; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "cache-control": "no-store",
}


class Workbench:
    """The ASGI application. Its token is the first part of every path, so a page's own requests carry it."""

    def __init__(self, files: Files, workers: Workers, host: str = "127.0.0.1") -> None:
        self.files, self.workers, self.token = files, workers, secrets.token_urlsafe(24)
        self._hosts = {"localhost", host.lower()}
        if _is_everywhere(host):
            self._hosts = {"localhost", socket.gethostname().lower()}
        self._writing = asyncio.Lock()
        pages = StaticFiles(directory=Path(__file__).with_name("static"), html=True)
        self._app = Starlette(routes=[Mount(f"/{self.token}/job", self._job), Mount(f"/{self.token}", pages)])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "http":
            refusal = self._refusal(scope)
            await (PlainTextResponse(refusal, 403) if refusal else self._app)(scope, receive, marked)

    def _refusal(self, scope: Scope) -> str:
        """Another site's name may have been pointed at this machine, so the name must be one of ours."""
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        name, _, port = host.rpartition(":")
        if (name if port.isdecimal() else host).strip("[]") not in {*self._hosts, scope["server"][0]}:
            return "This is not a name of the machine that runs the workbench."
        if headers.get("origin", f"http://{host}").lower() != f"http://{host}":
            return "The workbench answers only its own pages."
        if not secrets.compare_digest(f"{scope['path']}/".split("/")[1].encode(), self.token.encode()):
            return "Open the address that 'causalkit serve' printed. It is a new one at each start."
        return ""

    async def _job(self, scope: Scope, receive: Receive, send: Send) -> None:
        request, job = Request(scope, receive), scope["path"].rpartition("/")[2]
        if request.method != "POST":
            raise HTTPException(405)
        if self.files.read_only and job in _WRITING:
            raise HTTPException(403, "The workbench was started with --read-only.")
        turn: AbstractAsyncContextManager[Any] = self._writing if job in _WRITING else nullcontext()
        with suppress(ClientDisconnect):
            body = await _body(request)
            async with turn:
                await _stream(self.workers.run(self.files, job, body), request, send)


async def _body(request: Request) -> bytes:
    too_large = HTTPException(413, f"The workbench takes files of up to {MOST_UPLOAD / 1e6:.0f} MB.")
    if int(request.headers.get("content-length", 0)) > _MOST_BODY:
        raise too_large
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > _MOST_BODY:
            raise too_large
    return bytes(body)


async def _stream(messages: Generator[bytes, None, None], request: Request, send: Send) -> None:
    """A page cancels a job by hanging up."""
    headers = [(b"content-type", b"application/x-ndjson")]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    try:
        while (message := await run_in_threadpool(next, messages, None)) is not None:
            if await request.is_disconnected():
                return
            if message:
                await send({"type": "http.response.body", "body": message, "more_body": True})
        await send({"type": "http.response.body"})
    finally:
        await run_in_threadpool(messages.close)


class Server(uvicorn.Server):
    def __init__(self, workbench: Workbench, on_exit: Callable[[], None] = lambda: None) -> None:
        settings: dict[str, Any] = {"lifespan": "off", "ws": "none", "proxy_headers": False}
        # An access log would hold the token.
        super().__init__(uvicorn.Config(workbench, log_level="error", access_log=False, **settings))
        self._on_exit = on_exit

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._on_exit()  # a job that follows a journal would be waited for without end
        await super().shutdown(sockets)


def listen(host: str, port: int | None) -> socket.socket:
    """By default on the usual port, where a browser finds its unsaved text again, or else on any free one."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    if port is None:
        with suppress(OSError):
            return listen(host, USUAL_PORT)
    listener = socket.create_server((host, port or 0), family=family)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or a short message would wait 40 ms
    return listener


def address(listener: socket.socket, host: str, token: str) -> str:
    name = socket.gethostname() if _is_everywhere(host) else f"[{host}]" if ":" in host else host
    return f"http://{name}:{listener.getsockname()[1]}/{token}/"


def _is_everywhere(host: str) -> bool:
    return host in ("0.0.0.0", "::")
