"""The few keys of an operation that list it, which can be decoded without building the rest."""

from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from toolcrib.model.operation import Entry
from toolcrib.model.types import Json
from toolcrib.sources.openapi.lenient import as_flag, as_text, as_texts


class Head(Struct, gc=False):
    """A path item has these keys too, and lends them to its operations."""

    id: Any = field(name="operationId", default=None)
    summary: Any = None
    description: Any = None
    tags: Any = None
    deprecated: Any = None
    internal: Any = field(name="x-internal", default=None)
    requires_approval: Any = field(name="x-agent-requires-approval", default=None)
    title: Any = field(name="x-agent-title", default=None)
    hint: Any = field(name="x-agent-hint", default=None)
    synonyms: Any = field(name="x-agent-synonyms", default=None)


def entry_of(method: str, path: str, head: Head, item: Head) -> Entry:
    prose = head if head.summary or head.description else item
    internal = item.internal if head.internal is None else head.internal
    approval = item.requires_approval if head.requires_approval is None else head.requires_approval
    entry = Entry(
        method,
        path if path.startswith("/") else f"/{path}",
        as_text(head.id),
        as_text(prose.summary),
        as_text(prose.description),
        as_texts(head.tags),
        as_flag(head.deprecated),
        internal is not None and _is_on(internal),
        None if approval is None else _is_on(approval),
    )
    if head.title is head.hint is head.synonyms is None:
        return entry
    return replace(
        entry, title=as_text(head.title), hint=as_text(head.hint), synonyms=as_texts(head.synonyms)
    )


def _is_on(flag: Json) -> bool:
    """A safety flag is on unless it is plainly off."""
    return as_text(flag).lower() not in ("false", "no", "off", "0")
