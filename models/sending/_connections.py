"""Post requests with little processor time. The `openai` client takes twice as much for each."""

import json
from functools import cache, partial

import httpx2

from .._errors import ReplyLost, Unreachable
from ..servers import SECONDS_TO_CONNECT, Endpoint, Request, Response


class Connections:
    """Gives each request in flight a connection pool of its own, and follows no redirect.

    One pool for all would poll every idle socket under a lock at each request, and hold them all up.
    """

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint = endpoint
        self._url = cache(lambda path: httpx2.URL(endpoint.url(path)))
        usual = {"content-type": "application/json", "user-agent": "code-prompting"}
        self._headers = httpx2.Headers(usual | endpoint.headers())
        self._extensions = {"timeout": httpx2.Timeout(timeout, connect=SECONDS_TO_CONNECT).as_dict()}
        # Loading the certificates is slow, so it is done once.
        verify = httpx2.create_ssl_context()
        self._open_pool = partial(httpx2.Client, verify=verify, trust_env=endpoint.provider != "local")
        self._idle: list[httpx2.Client] = []

    def post(self, request: Request) -> Response:
        url, content = self._url(request.path), json.dumps(request.body).encode()
        posted = httpx2.Request(
            "POST", url, headers=self._headers, content=content, extensions=self._extensions
        )
        try:
            pool = self._idle.pop()
        except IndexError:
            pool = self._open_pool()
        address = self._endpoint.address
        try:
            response = pool.send(posted)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise Unreachable(f"{address} cannot be reached ({error})") from None
        except httpx2.TimeoutException:
            raise ReplyLost(f"{address} timed out (see --timeout)") from None
        except httpx2.RequestError:
            raise ReplyLost(f"{address} dropped the connection") from None
        finally:
            self._idle.append(pool)
        return Response(response.status_code, response.content, response.headers)
