"""Post requests through urllib3, which takes a fraction of the `openai` client's processor time for each."""

import json
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2
import urllib3
from urllib3 import exceptions, util

from .._errors import ModelError, ReplyLost, Unreachable
from ..servers import SECONDS_TO_CONNECT, Endpoint, Request, Response


class Connections:
    """Keeps up to `size` connections to one endpoint open. It makes no retry, and follows no redirect."""

    def __init__(self, endpoint: Endpoint, timeout: float, size: int) -> None:
        self._endpoint = endpoint
        usual = {"content-type": "application/json", "user-agent": "code-prompting"}
        options: dict[str, Any] = {
            "maxsize": size,
            "headers": usual | endpoint.headers(),
            "timeout": urllib3.Timeout(connect=SECONDS_TO_CONNECT, read=timeout),
        }
        if endpoint.address.startswith("https:"):
            # This trusts the same certificates as the `openai` client does.
            options["ssl_context"] = httpx2.create_ssl_context()
        proxy = _proxy_for(endpoint)
        self._pools = _through(proxy, options) if proxy else urllib3.PoolManager(**options)

    def post(self, request: Request) -> Response:
        address, url = self._endpoint.address, self._endpoint.url(request.path)
        body = json.dumps(request.body).encode()
        try:
            response = self._pools.urlopen("POST", url, body=body, redirect=False, retries=False)
        except (exceptions.ConnectTimeoutError, exceptions.ProxyError, exceptions.SSLError) as error:
            raise Unreachable(f"{address} cannot be reached ({error.__cause__ or error})") from None
        except exceptions.TimeoutError:
            raise ReplyLost(f"{address} timed out (see --timeout)") from None
        except exceptions.HTTPError:
            raise ReplyLost(f"{address} dropped the connection") from None
        return Response(response.status, response.data, response.headers)


def _proxy_for(endpoint: Endpoint) -> str | None:
    """The proxy that the usual environment variables name for this address."""
    address, proxies = urlsplit(endpoint.address), getproxies()
    if endpoint.provider == "local" or proxy_bypass(address.netloc):
        return None
    return proxies.get(address.scheme) or proxies.get("all")


def _through(proxy: str, options: dict[str, Any]) -> urllib3.ProxyManager:
    try:
        url = util.parse_url(proxy if "://" in proxy else f"http://{proxy}")
        login = urllib3.make_headers(proxy_basic_auth=url.auth and unquote(url.auth))
        return urllib3.ProxyManager(url._replace(auth=None).url, proxy_headers=login, **options)
    except exceptions.LocationValueError:
        raise ModelError(
            "The proxy must be an http:// or https:// address. Check HTTPS_PROXY, HTTP_PROXY and ALL_PROXY."
        ) from None
