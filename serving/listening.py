"""Runs the application on uvicorn, in one process or several."""

import asyncio
import multiprocessing
import os
import signal
import socket
import threading
from collections.abc import Callable, Collection
from functools import partial

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from uvicorn.supervisors import Multiprocess

from ..policies import Policy
from ..support import InputError
from .app import LOOPBACK, TOKEN_VARIABLE, create_app, read_origin
from .service import Service

_SECONDS_TO_FINISH, _SECONDS_FOR_A_WORKER_TO_START = 5, 60
# Longer than a load balancer keeps an idle connection, or it would now and then use one that has closed.
_SECONDS_TO_KEEP_ALIVE = 75
_SECONDS_TO_SEND, _MOST_HEADER_BYTES = 20, 64 * 1024
_HEADERS_TOO_LARGE = b'{"error": "The headers are over 64 KiB. Send fewer, or smaller.", "field": null}'


def serve(
    service: Service | Policy,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    no_token: bool = False,
    origins: Collection[str] = (),
    on_listening: Callable[[str], None] | None = None,
) -> None:
    """Serve over HTTP until the process is stopped. Callers need `CODE_PROMPTING_TOKEN`, if that is set.

    Args:
        service: A policy, or a `Service`.
        host: The address to listen on. One that is not loopback needs a token, or `no_token`.
        port: The port, or 0 for any that is free.
        workers: How many processes decide.
        no_token: Whether to answer anyone who can reach the port.
        origins: Other sites whose pages may call the server, such as `https://benefits.example`.
        on_listening: Called with the server's address, once the port is open.

    Example:
        >>> serve(load_policy("examples/relocation/relocation.policy"), port=8000)  # doctest: +SKIP
    """
    token = None if no_token else os.environ.get(TOKEN_VARIABLE, "").strip()
    if token and not (token.isascii() and token.isprintable()):
        raise InputError(f"{TOKEN_VARIABLE} cannot be sent in a header. Use ASCII letters, digits and signs.")
    if not (token or no_token or LOOPBACK.fullmatch(host)):
        raise InputError(
            f"Other machines could reach {host!r}. Set {TOKEN_VARIABLE} to a secret that callers must send, "
            "or give --no-token to answer anyone."
        )
    if workers > 1 and isinstance(service, Service) and service.prose:
        raise InputError(
            "A server with a model is one process, so that one budget covers all its calls. Leave out "
            "--workers, and use --concurrency for more calls at once."
        )
    named = [read_origin(origin) for origin in origins]
    make_app = partial(create_app, service, token=token, local_only=not no_token, origins=named)
    config = uvicorn.Config(
        partial(_as_worker, make_app) if workers > 1 else make_app,
        factory=True,
        http=_Connection,
        workers=workers,
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        timeout_keep_alive=_SECONDS_TO_KEEP_ALIVE,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
        timeout_worker_healthcheck=_SECONDS_FOR_A_WORKER_TO_START,
    )
    with _listening_on(host, port) as listener:
        if on_listening:
            on_listening(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        if workers > 1:
            Multiprocess(config, sockets=[listener]).run()
        else:
            uvicorn.Server(config).run([listener])


def _as_worker(make_app: Callable[[], FastAPI]) -> FastAPI:
    """A parent that is killed cannot stop its workers, so each watches for its end."""

    def stop_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=stop_with_parent, daemon=True).start()
    return make_app()


class _Connection(HttpToolsProtocol):
    """uvicorn's connection, which limits neither the size of headers nor the time to send a request."""

    _room = _MOST_HEADER_BYTES  # What may still come before the body, or the request's end.
    _timer: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # pyright: ignore[reportIncompatibleMethodOverride]
        super().connection_made(transport)
        self._start_timer()

    def data_received(self, data: bytes) -> None:
        self._start_timer()
        while data and self._room and not self.transport.is_closing():
            piece, data = data[: self._room], data[self._room :]
            self._room -= len(piece)
            super().data_received(piece)
            if not self._room:
                # The rest is dropped until the timer ends, since closing now would lose this reply.
                self.transport.write(
                    b"HTTP/1.1 431 Request Header Fields Too Large\r\ncontent-type: application/json\r\n"
                    b"connection: close\r\ncontent-length: %d\r\n\r\n%b"
                    % (len(_HEADERS_TOO_LARGE), _HEADERS_TOO_LARGE)
                )

    def on_body(self, body: bytes) -> None:
        self._room = _MOST_HEADER_BYTES
        super().on_body(body)

    def on_message_begin(self) -> None:
        self._start_timer()
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._room = _MOST_HEADER_BYTES
        # uvicorn times an idle connection from its reply, unless the reply came before the request's end.
        if not self.cycle.response_complete:
            self._stop_timer()
        super().on_message_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_timer()
        super().connection_lost(exc)

    def _stop_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = None

    def _start_timer(self) -> None:
        self._timer = self._timer or self.loop.call_later(_SECONDS_TO_SEND, self.transport.abort)


def _listening_on(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0]
        advice = "Choose another --port or --host."
        raise InputError(f"Cannot listen on {host}:{port}: {reason}. {advice}") from None
    # Connections inherit this. Without it, a reply's body waits for the caller to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
