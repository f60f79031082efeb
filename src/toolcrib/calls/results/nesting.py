"""Values that are nested more deeply than the JSON libraries of clients and providers allow."""

from toolcrib.model.types import Json

MAX_NESTING = 100

_HOLDERS = (dict, list)
_AS_BRACKETS = bytes.maketrans(b"{}", b"[]")
_OTHERS = bytes(set(range(256)) - set(b"[]{}"))


def is_too_deep(content: bytes, value: Json) -> bool:
    """`content` is the value's JSON. Its brackets clear most values without a walk through them."""
    brackets = content.translate(_AS_BRACKETS, _OTHERS)
    for peeled in range(8):
        if peeled + brackets.count(b"[") <= MAX_NESTING:
            return False
        brackets = brackets.replace(b"[]", b"")
    return nests_too_deeply(value)


def nests_too_deeply(value: Json, room: int = MAX_NESTING) -> bool:
    if not isinstance(value, _HOLDERS):
        return False
    for each in value.values() if isinstance(value, dict) else value:
        if isinstance(each, _HOLDERS) and (room == 1 or nests_too_deeply(each, room - 1)):
            return True
    return False
