"""Whether another page follows, and how to ask for it. What the API names comes before any guess."""

import re

from msgspec import structs

from toolcrib.calls.results.counting import TOO_FEW, by_number, by_offset, counter, lacks_a_page
from toolcrib.calls.results.ids import Listing, next_by_id
from toolcrib.calls.results.links import (
    Claims,
    DeadEnd,
    Target,
    follow,
    with_carried,
)
from toolcrib.calls.results.page import Page
from toolcrib.calls.results.trail import Trail
from toolcrib.tools.paging.inference import names_its_pages
from toolcrib.tools.paging.names import CARRIERS, ENDS, INPUTS, POSITIONS, fold
from toolcrib.tools.paging.signs import Sign
from toolcrib.tools.paging.slots import Slot

_NO_WAY = "the API has more, but no known input asks for it. The `paging` setting can name one"


def following(page: Page, trail: Trail, claims: Claims) -> Target | None:
    """The next call, or None at the end. Raises `DeadEnd`."""
    signs, more = page.signs, page.says_more()
    if trail.passed_over and (slot := counter(page, "page")):
        if page.call.shown:  # page 1 was all that was left
            count = trail.count + len(page.items or ()) * (not page.is_repeat)
            if trail.empty and (count < trail.total if trail.total else count == trail.count):
                raise DeadEnd(TOO_FEW.format(trail.total or "more"))
            return None
        if lacks_a_page(page, trail, slot):
            page.is_sure = False
            return structs.replace(page.at(slot, 1), shown=trail.passed_over)
    if more is False:
        return None
    if target := _named_by_api(page, trail, claims):
        return target
    if page.known.may_page and page.items and any(sign.value not in ENDS for sign in signs.nexts):
        more = True  # a token that no input takes still says so
    # An API that names its next pages has ended when it names none.
    is_silent = bool(trail.led_by or signs.nexts or page.links.keys() & {"prev", "first", "last"})
    if is_silent and not more:
        return None
    if page.call.endpoint.derive(names_its_pages) and not (more or page.total or signs.pages):
        return None
    if page.is_xml:
        if more or page.known.slots.keys() & {"page", "offset"}:
            raise DeadEnd("more may follow, but items in XML are not counted. Ask for the next page yourself")
        return None
    if slot := counter(page, "page"):
        return by_number(page, slot, trail, more)
    if slot := counter(page, "offset"):
        return by_offset(page, slot, more)
    if target := _by_id(page, more):
        return target
    if more and signs.items:
        raise DeadEnd(_NO_WAY)
    return None


def _named_by_api(page: Page, trail: Trail, claims: Claims) -> Target | None:
    known, signs, style = page.known, page.signs, page.known.stated.style
    if style in ("last_item", "offset", "page"):
        return None
    is_stated = bool(known.stated.next or known.stated.next_header)
    told = [sign for sign in signs.nexts if sign.value not in ENDS]
    urls = [sign.value for sign in told if style == "link" or (sign.is_url and style != "cursor")]
    tokens = [(sign, known.slot_for(sign)) for sign in told if sign.value not in urls]
    tokens += [
        (sign, slot)
        for sign in signs.maybe_nexts
        if not signs.nexts
        and (slot := known.slot_for(sign, sure=False))
        and (str(page.sent(slot)) != str(sign.value) or str(sign) == trail.led_by)
    ]
    may_use_header = style != "cursor" and (not is_stated or fold(known.stated.next_header) == "link")
    if may_use_header and "next" in page.links:
        page.led_by = "link"
        return follow(page.links["next"], page.call, page.reply.url, claims, position_only=False)
    for sign, slot in tokens:
        if _is_carrier(sign) and not (slot and slot.kind == "object"):
            page.led_by, page.carried = str(sign), tuple(sign.value)
            link = with_carried(page.reply.url, sign.value, trail.carried)
            return follow(link, page.call, page.reply.url, claims, position_only=False)
        if slot:
            page.led_by = str(sign)
            return page.at(slot, sign.value)
    # Without a list, `next` is more likely a neighbour of this record than a page of it.
    if page.items is None and not is_stated and not page.contract.next:
        return None
    if urls:
        page.led_by = "link"
        return follow(str(urls[0]), page.call, page.reply.url, claims, position_only=signs.several)
    for sign, _ in tokens:
        if not known.slots.keys() & {"page", "offset"} and (name := _parameter_for(sign)):
            page.led_by = str(sign)
            return page.at(_guessed(page, name), sign.value)
    return None


def _guessed(page: Page, name: str) -> Slot:
    """A `next_cursor` goes in `cursor` or `start_cursor`: if the first has no effect, try the other."""
    usual, other = page.undeclared(name), page.undeclared(f"start_{name}")
    if page.sent(other) is not None:
        return other
    page.has_new_way = page.is_repeat and name == "cursor"
    return other if page.has_new_way else usual


def _by_id(page: Page, more: bool | None) -> Target | None:
    if not page.items:
        return None
    is_bare = not (page.signs.items and page.signs.items.path)
    found = next_by_id(
        Listing(page.call.endpoint, page.items, page.sent, bool(more), is_bare, page.is_full())
    )
    if found is None:
        return None
    page.boundary = (page.known.stated.next or "id", str(found[1]))
    return page.if_more(more, *found)


def _is_carrier(sign: Sign) -> bool:
    """An object of the next call's parameters, rather than a record's field that is called `continue`."""
    if fold(sign.path[-1]) not in CARRIERS or not isinstance(sign.value, dict):
        return False
    names = map(fold, sign.value)
    return fold(sign.path[-1]) != "continue" or any(n in POSITIONS or n.endswith("continue") for n in names)


def _parameter_for(token: Sign) -> str:
    """The usual name of the input for a token, where the description declares none."""
    key = token.path[-1]
    name = key if fold(key) == "nexttoken" else re.sub(r"(?i)^(x-)?next[-_]?", "", key)
    if name != key and key[0].islower():
        name = name[:1].lower() + name[1:]
    is_known = any(fold(name) in INPUTS[role] for role in ("cursor", "page", "offset"))
    return name if is_known and isinstance(token.value, str | int) else ""
