"""Runs the application on uvicorn, in one process or several."""

import os
import socket
from collections.abc import Callable
from functools import partial

import uvicorn
from uvicorn.supervisors import Multiprocess

from ..policies import Policy
from ..support import InputError
from ._access import TOKEN_VARIABLE, is_loopback
from ._app import create_app
from ._service import Service

_SECONDS_TO_FINISH, _SECONDS_FOR_A_WORKER_TO_START = 5, 60
# Longer than a load balancer keeps an idle connection, or it would now and then use one that has closed.
_SECONDS_TO_KEEP_ALIVE = 75


def serve(
    service: Service | Policy,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    no_token: bool = False,
    on_listening: Callable[[str], None] | None = None,
) -> None:
    """Serve over HTTP until the process is stopped. Callers need `CODE_PROMPTING_TOKEN`, if that is set.

    Args:
        service: A policy, or a `Service`.
        host: The address to listen on. One that is not loopback needs a token, or `no_token`.
        port: The port, or 0 for any that is free.
        workers: How many processes decide.
        no_token: Whether to answer anyone who can reach the port.
        on_listening: Called with the server's address, once the port is open.

    Example:
        >>> serve(load_policy("examples/relocation/relocation.policy"), port=8000, on_listening=print)
    """
    token = None if no_token else os.environ.get(TOKEN_VARIABLE, "").strip()
    if token and not (token.isascii() and token.isprintable()):
        raise InputError(f"{TOKEN_VARIABLE} cannot be sent in a header. Use ASCII letters, digits and signs.")
    if not (token or no_token or is_loopback(host)):
        raise InputError(
            f"Other machines could reach {host!r}. Set {TOKEN_VARIABLE} to a secret that callers must send, "
            "or give --no-token to answer anyone."
        )
    if workers > 1 and isinstance(service, Service) and service.prose:
        raise InputError(
            "A server with a model is one process, so that one budget covers all its calls. Leave out "
            "--workers, and use --concurrency for more calls at once."
        )
    config = uvicorn.Config(
        partial(create_app, service, token=token, local_only=not no_token),
        factory=True,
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


def _listening_on(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except (OSError, TypeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}:{port}: {reason}. Choose another --port or --host."
        ) from None
    # Connections inherit this. Without it, a reply's body waits for the caller to acknowledge its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
