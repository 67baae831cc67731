"""The way to a server on this system: its proxy, and the certificates to trust."""

import os
import re
import ssl
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from greenroom.errors import SetupError

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0")


@dataclass(frozen=True, slots=True)
class Way:
    proxy: str | None = field(repr=False)
    trust: ssl.SSLContext | None
    """None where neither the server nor the proxy is reached over TLS."""


def way_to(origin: str) -> Way:
    """It blocks. aiohttp's own `trust_env` would also send ~/.netrc."""
    parts = urlsplit(origin)
    direct = _LOOPBACK.fullmatch(parts.hostname or "") or proxy_bypass(parts.netloc)
    proxy = None if direct else _proxy_for(parts.scheme)
    if parts.scheme != "https" and not (proxy and urlsplit(proxy).scheme == "https"):
        return Way(proxy, None)
    return Way(proxy, _trust(os.environ.get("SSL_CERT_FILE")))


def without_login(proxy: str) -> str:
    scheme, _, rest = proxy.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2]}"


def _proxy_for(scheme: str) -> str | None:
    given = filter(None, map(getproxies().get, (scheme, "all")))
    proxies = [proxy if "://" in proxy else f"http://{proxy}" for proxy in given]
    usable = next(filter(_speaks_http, proxies), None)
    if proxies and not usable:
        raise SetupError(
            f"The proxy {without_login(proxies[0])} is not an HTTP proxy's address, and Greenroom "
            f"can use no other kind. Set {scheme.upper()}_PROXY to the proxy's HTTP port, such as "
            "http://127.0.0.1:7890, or list the server's host in NO_PROXY."
        )
    return usable


def _speaks_http(proxy: str) -> bool:
    try:
        parts = urlsplit(proxy)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


@cache
def _trust(certificate_file: str | None) -> ssl.SSLContext:
    from httpx2 import create_ssl_context

    if not certificate_file:
        return create_ssl_context()
    try:
        return ssl.create_default_context(cafile=certificate_file)
    except OSError:
        raise SetupError(
            f"SSL_CERT_FILE names {certificate_file}, which is missing or holds no certificates. "
            "Set it to a PEM file, or unset it to trust the system's certificates."
        ) from None
