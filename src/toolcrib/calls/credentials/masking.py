"""Secrets that an API echoes back are replaced before anything else reads its answer."""

import base64
import re
import threading
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from toolcrib.model.http import Reply

MASK = "REDACTED"  # needs no escape in JSON, a URL or a header

_REMEMBERED = 32  # secrets, so that replaced tokens stay masked for a while
_DISTINCT = 8  # characters from which a secret is unlikely to occur by chance
_SHORTEST = 3
_STRING_OR_NUMBER = re.compile(rb'"(?:[^"\\]|\\.)*+"?|(-?[0-9][0-9.eE+-]*)', re.DOTALL)
_NICKNAMES = {
    "/": (r"\\+/",),
    '"': (r'\\+"', "&quot;"),
    "\\": (r"\\\\",),
    "\t": (r"\\+t",),
    " ": (r"\+",),
    "&": ("&amp;",),
    "<": ("&lt;",),
    ">": ("&gt;",),
    "'": ("&apos;",),
}


class _Form(Struct, frozen=True):
    clue: bytes  # a part that every spelling has, which is quick to look for
    pattern: bytes
    wide: bytes  # in UTF-16
    is_word: bool
    is_number: bool


class Masker:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._secrets: dict[str, tuple[_Form, ...]] = {}
        self._forms: tuple[_Form, ...] = ()

    def add(self, *secrets: str) -> None:
        wanted = [s for s in secrets if len(s) >= _SHORTEST and not _is_plain_value(s)]
        with self._lock:
            has_new = any(secret not in self._secrets for secret in wanted)
            for secret in wanted:  # to the end, so that what is in use outlasts replaced tokens
                self._secrets[secret] = self._secrets.pop(secret, ()) or tuple(_forms(secret))
            if has_new:
                self._secrets = dict(list(self._secrets.items())[-_REMEMBERED:])
                forms = (form for forms in self._secrets.values() for form in forms)
                self._forms = tuple(sorted(forms, key=lambda form: len(form.wide), reverse=True))

    def text(self, text: str) -> str:
        if not self._forms:
            return text
        return self._mask(text.encode(errors="surrogatepass")).decode(errors="surrogatepass")

    def reply(self, reply: Reply) -> Reply:
        if not self._forms:
            return reply
        headers = reply.headers
        joined = "\n".join(headers.values()).encode()
        if self._mask(joined) is not joined:
            headers = {name: v if name == "content-type" else self.text(v) for name, v in headers.items()}
        body = self._mask(reply.body)
        return (
            reply
            if body is reply.body and headers is reply.headers
            else replace(reply, headers=headers, body=body)
        )

    def _mask(self, content: bytes) -> bytes:
        is_binary = b"\0" in content[:1024]
        for form in self._forms:
            # A short secret counts only as a whole word, and in binary data not at all.
            if is_binary and form.is_word:
                continue
            if form.clue in content:
                if form.is_number:
                    content = _quoting(form.pattern, content)
                content = re.sub(form.pattern, MASK.encode(), content)
            if is_binary:
                content = content.replace(form.wide, MASK.encode("utf-16-le"))
        return content


def _quoting(pattern: bytes, content: bytes) -> bytes:
    """JSON numbers that match become strings, so that the JSON stays valid once they are masked."""
    if content.lstrip()[:1] not in (b"{", b"["):
        return content
    return _STRING_OR_NUMBER.sub(
        lambda m: b'"%s"' % m[1] if m[1] and re.search(pattern, m[1]) else m[0], content
    )


def _is_plain_value(secret: str) -> bool:
    return secret in ("true", "false", "null") or (secret.isdigit() and len(secret) < _DISTINCT)


def _forms(secret: str) -> Iterator[_Form]:
    is_word = len(secret) < _DISTINCT or secret.isdigit()
    yield _form(secret, is_word)
    if len(secret) >= _DISTINCT:
        yield _form(base64.b64encode(secret.encode()).decode().rstrip("="), False)


def _form(text: str, is_word: bool) -> _Form:
    pattern = b"".join(map(_spellings, text))
    if is_word:
        pattern = rb"(?<![\w\\])%s(?!\w)" % pattern
    clue = max(re.split(r"[^A-Za-z0-9]", text), key=len)
    return _Form(clue.encode(), pattern, text.encode("utf-16-le"), is_word, text.isdigit())


def _spellings(char: str) -> bytes:
    """A pattern for the character as it stands, and as JSON, a URL or markup may write it.

    Each writer escapes characters of its own choice, so a list of whole spellings would miss some.
    """
    if char.isascii() and char.isalnum():
        return char.encode()
    units = char.encode("utf-16-be").hex(" ", 2).split()
    escapes = [
        "".join(rf"\\+u{unit}" for unit in units),
        "".join(f"%(?:25)?{byte:02x}" for byte in char.encode()),
        f"&#(?:x0*{ord(char):x}|0*{ord(char)});",
        *_NICKNAMES.get(char, ()),
    ]
    return f"(?:(?i:{'|'.join(escapes)})|{re.escape(char)})".encode()
