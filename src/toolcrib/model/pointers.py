"""Ways into a JSON value: as a JSON pointer, and as a model reads them."""

from collections.abc import Iterable


def escape_token(name: str) -> str:
    """A name as one token of a JSON pointer."""
    return name.replace("~", "~0").replace("/", "~1")


def unescape_token(token: str) -> str:
    return token.replace("~1", "/").replace("~0", "~")


def pointer_names(pointer: str) -> list[str]:
    return [unescape_token(token) for token in pointer.split("/")[1:]]


def dotted(root: str, steps: Iterable[str | int]) -> str:
    """`body.lines[0].sku`."""
    return root + "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
