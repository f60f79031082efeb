"""Getting one document from a URL."""

import re
import time
import zlib
from base64 import b64encode
from collections.abc import Container
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote_to_bytes, urlencode, urljoin, urlsplit

from msgspec import Struct

from toolcrib.model.auth import Tls
from toolcrib.model.errors import SpecError
from toolcrib.model.http import origin_without_login, public_url
from toolcrib.sources.limits import DOWNLOAD_SECONDS, MAX_FILE_BYTES, MAX_REDIRECTS, SILENCE_SECONDS
from toolcrib.sources.text import check_size, is_html

if TYPE_CHECKING:
    import ssl
    from http.client import HTTPResponse
    from urllib.request import OpenerDirector


_REDIRECTS = (301, 302, 303, 307, 308)
_SIGN_IN = rb"\b(?:sign|log)[ _-]?(?:in|on)\b"
_LOGIN_PAGE = re.compile(rb"""type=["']?password|<(?:html|title|h1)\b[^<>]*+>[^<]{0,200}""" + _SIGN_IN, re.I)
_HEADERS = {
    "Accept": "application/json, application/yaml, */*;q=0.8",
    "Accept-Encoding": "gzip",
    "User-Agent": "toolcrib",
}


class Download(Struct, frozen=True):
    url: str  # where it was found after redirects
    content: bytes
    validators: dict[str, str] = {}  # the request headers that ask whether it has changed


class FetchOptions(Struct, frozen=True):
    headers: dict[str, str] = {}  # with `query`, the API's credentials
    query: dict[str, str] = {}
    tls: Tls = Tls()
    proxy: str = ""


class Unavailable(SpecError):
    """The URL gave no document. `absent` says that this is the server's answer, and no passing fault."""

    def __init__(self, message: str, absent: bool = False, status: int = 0) -> None:
        super().__init__(message)
        self.absent, self.status = absent, status


class Fetcher:
    """Downloads for one spec. Credentials go only to its origin, and only if that asks or is the API's."""

    def __init__(self, spec_url: str, base_url: str, options: FetchOptions) -> None:
        self._home = origin_without_login(spec_url)
        self._login = urlsplit(spec_url).netloc.rpartition("@")[0] if self._home else ""
        self._options = options
        self._signed_in = bool(self._home) and self._home == origin_without_login(base_url)
        self._openers: dict[Tls | None, OpenerDirector] = {}

    def get(
        self, url: str, validators: dict[str, str], origins: Container[str] | None = None
    ) -> Download | None:
        """None if the `validators` of an earlier download still hold. `origins` bounds the redirects."""
        status, download = self._follow(url, validators, origins)
        wants_login = status in (401, 403, *_REDIRECTS) or (status == 200 and _is_login_page(download))
        has_credentials = bool(self._options.headers or self._options.query)
        if (
            wants_login
            and has_credentials
            and not self._signed_in
            and origin_without_login(url) == self._home
        ):
            self._signed_in = True
            status, download = self._follow(url, validators, origins)
        if status == 304 and validators:
            return None
        if status in _REDIRECTS:
            away = origin_without_login(download.url) or public_url(download.url)
            raise Unavailable(f"{public_url(url)} redirects to {away}, which is not in ref_origins.", True)
        if not 200 <= status < 300:
            advice = " Check the API's credentials (--auth-env, --header)." * (status in (401, 403))
            raise Unavailable(
                f"{public_url(url)} answered HTTP {status}.{advice}", status in (404, 410), status
            )
        return download

    def post(self, url: str, body: bytes) -> tuple[int, Download]:
        """JSON to the API itself, and so with its credentials. The answer is read whatever its status."""
        self._signed_in = True
        return self._follow(url, {}, None, body)

    def masked(self, text: str) -> str:
        """A server's words, without the credentials that they may repeat."""
        values = (*self._options.headers.values(), *self._options.query.values())
        for secret in (word for value in values for word in value.split()[-1:]):
            text = text.replace(secret, "[secret]")
        return text

    def _follow(
        self,
        start: str,
        validators: dict[str, str],
        origins: Container[str] | None,
        body: bytes | None = None,
    ) -> tuple[int, Download]:
        from http.client import HTTPException, InvalidURL

        url, name, at_home = start, public_url(start), True
        deadline = time.monotonic() + DOWNLOAD_SECONDS
        try:
            for _ in range(MAX_REDIRECTS + 1):
                if not origin_without_login(url):
                    raise Unavailable(f"{name} does not lead to a valid HTTP URL.")
                at_home = at_home and origin_without_login(url) == self._home
                with self._open(url, validators, at_home, body) as reply:
                    if reply.status not in _REDIRECTS:
                        content = _read_body(reply, name, deadline) if body or reply.status < 300 else b""
                        return reply.status, Download(self._unsigned(url), content, _validators(reply))
                    url = self._unsigned(urljoin(url, reply.headers.get("Location", "")))
                    if origins is not None and origin_without_login(url) not in origins:
                        return reply.status, Download(url, b"")
        except (OSError, HTTPException, ValueError, zlib.error) as error:
            reason = str(getattr(error, "reason", error)).strip() or type(error).__name__
            if isinstance(error, ValueError | InvalidURL) and not isinstance(error, OSError):
                reason = "the URL or a header is malformed"  # the error's own text may quote a credential
            raise Unavailable(f"Cannot fetch {name}: {reason[:200]}.") from None
        raise Unavailable(f"{name} redirects more than {MAX_REDIRECTS} times.")

    def _unsigned(self, url: str) -> str:
        """A redirect may repeat the query that it was given, credentials included."""
        address, _, query = url.partition("#")[0].partition("?")
        secret = {quote(name, safe="") for name in self._options.query} | set(self._options.query)
        kept = "&".join(pair for pair in query.split("&") if pair.partition("=")[0] not in secret)
        return f"{public_url(address)}?{kept}" if kept else public_url(address)

    def _open(
        self, url: str, validators: dict[str, str], at_home: bool, body: bytes | None
    ) -> "HTTPResponse":
        from urllib.request import Request

        parts, headers = urlsplit(url), _HEADERS | validators
        query = parts.query
        if body:
            headers |= {"Accept": "application/json", "Content-Type": "application/json"}
        if at_home and self._signed_in:
            headers |= self._options.headers
            query = "&".join(filter(None, [query, urlencode(self._options.query)]))
        if at_home and self._login:
            headers["Authorization"] = f"Basic {b64encode(unquote_to_bytes(self._login)).decode()}"
        target = quote(f"{parts.path}?{query}" if query else parts.path, safe="%/?&=:@!$'()*+,;[]")
        request = Request(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{target}", body, headers)
        tls = None if parts.scheme == "http" else self._options.tls if at_home else Tls(self._options.tls.ca)
        if tls not in self._openers:
            self._openers[tls] = _opener(tls, self._options.proxy)
        reply: HTTPResponse = self._openers[tls].open(request, timeout=SILENCE_SECONDS)
        return reply


def _is_login_page(download: Download) -> bool:
    """Any other page, such as a forge's view of a file, is a wrong address and must not get the key."""
    content, path = download.content, urlsplit(download.url).path.encode()
    return is_html(content) and bool(_LOGIN_PAGE.search(content) or re.search(_SIGN_IN, path, re.I))


def tls_context(tls: Tls) -> "ssl.SSLContext":
    import ssl

    context = ssl.create_default_context()
    if tls.ca:
        context.load_verify_locations(tls.ca)
    if tls.cert:
        # With no password given, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(tls.cert, tls.key or None, password="")
    return context


def _opener(tls: Tls | None, proxy: str) -> "OpenerDirector":
    """Speaks HTTP and HTTPS alone, and leaves redirects and statuses to its caller."""
    from urllib import request

    opener = request.OpenerDirector()
    opener.add_handler(request.ProxyHandler({"http": proxy, "https": proxy} if proxy else None))
    opener.add_handler(request.HTTPHandler())
    opener.add_handler(request.HTTPSHandler(context=tls_context(tls) if tls else None))
    opener.add_handler(request.UnknownHandler())
    return opener


def _read_body(reply: "HTTPResponse", name: str, deadline: float) -> bytes:
    check_size(reply.length or 0, name)
    gzip = zlib.decompressobj(31) if reply.headers.get("Content-Encoding", "").lower() == "gzip" else None
    content = bytearray()
    while piece := reply.read1(2**18):
        content += gzip.decompress(piece, MAX_FILE_BYTES + 1 - len(content)) if gzip else piece
        check_size(len(content), name)
        if time.monotonic() > deadline:
            raise TimeoutError(f"it took more than {DOWNLOAD_SECONDS} seconds")
    if reply.length or (gzip and not gzip.eof):  # half a YAML file would pass for a smaller API
        raise ConnectionError("the connection closed before the end of the document")
    return bytes(content)


def _validators(reply: "HTTPResponse") -> dict[str, str]:
    # Last-Modified counts whole seconds, so it would miss a quick second edit.
    return {"If-None-Match": reply.headers["ETag"]} if "ETag" in reply.headers else {}
