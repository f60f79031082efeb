"""Whether another page follows, and how to ask for it. What the API names comes before any guess."""

import re

from msgspec import UNSET, structs

from toolcrib.calls.results.counting import TOO_FEW, by_number, by_offset, counter, lacks_a_page
from toolcrib.calls.results.ids import by_id
from toolcrib.calls.results.links import Claims, DeadEnd, Target, follow, with_carried
from toolcrib.calls.results.page import Page
from toolcrib.tools.paging.inference import names_its_pages
from toolcrib.tools.paging.names import CARRIERS, ENDS, FORWARD, INPUTS, POSITIONS, VAGUE_TOTAL, fold, stem
from toolcrib.tools.paging.signs import Sign
from toolcrib.tools.paging.slots import Slot

_NO_WAY = "{}, but no known input asks for the rest. The `paging` setting can name one"


def following(page: Page, claims: Claims) -> Target | None:
    """The next call, or None at the end. Raises `DeadEnd`."""
    signs, trail, more = page.signs, page.trail, page.says_more
    if trail.passed_over and (slot := counter(page, "page")):
        if page.call.shown:  # page 1 was all that was left
            if page.seen < trail.total or (trail.empty and not (trail.total or page.fresh)):
                raise DeadEnd(TOO_FEW.format(trail.total or "more"))
            return None
        if lacks_a_page(page, slot):
            page.is_sure = False
            return structs.replace(page.at((slot, 1)), shown=trail.passed_over)
    if more is False:
        return None
    if target := _named_by_api(page, claims) or _named_for_inputs(page):
        return target
    tokens = [sign for sign in signs.nexts if sign.value not in ENDS and sign.name not in CARRIERS]
    if tokens and page.items and not page.is_record:
        more = True  # a token that no input takes still says so
    # An API that names its next pages has ended when it names none.
    is_silent = bool(trail.led_by or signs.nexts or page.links.keys() & {"prev", "first", "last"})
    is_silent = is_silent or (page.call.endpoint.derive(names_its_pages) and not (page.total or page.pages))
    if is_silent and not more:
        _check_whole(page)
        return None
    if page.is_text:
        if more or page.known.slots.keys() & {"page", "offset"}:
            raise DeadEnd(
                "more may follow, but items in XML or text are not counted. Ask for the next page yourself"
            )
        return None
    if slot := counter(page, "page"):
        return by_number(page, slot, more)
    if slot := counter(page, "offset"):
        return by_offset(page, slot, more)
    if target := by_id(page, more):
        return target
    if more and signs.items:
        raise DeadEnd(_NO_WAY.format("the API has more"))
    if page.fresh and not page.is_record and page.total != page.seen and (hint := _hint_of_more(page)):
        raise DeadEnd(_NO_WAY.format(f"{hint}, so more may follow"))
    _check_whole(page)
    return None


def _check_whole(page: Page) -> None:
    """Raises `DeadEnd` if a walk from the start has fewer items than the API counts."""
    sign, total = page.signs.total, page.total or 0
    is_whole_walk = page.trail.pages is not None and not (page.signs.rivals or page.is_text)
    if "id" in page.signs.beside and not page.known.may_page:  # a record may count anything
        return
    if sign and is_whole_walk and 0 < page.seen < total and sign.name not in VAGUE_TOTAL:
        raise DeadEnd(TOO_FEW.format(total))


def _hint_of_more(page: Page) -> str:
    texts = [
        sign for sign in page.signs.beside.values() if not sign.in_header and isinstance(sign.value, str)
    ]
    if not page.known.slot("cursor"):
        token = next((sign for sign in page.signs.maybe_nexts if sign in texts), None)
        return f"the answer has a `{token}`" if token else "the page is full" * page.is_full
    # An API that takes a token ends by giving none, unless that has a name which we do not know.
    return "the page is full" * (page.is_full and any(sign.value for sign in texts))


def _named_by_api(page: Page, claims: Claims) -> Target | None:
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
        and (str(page.sent(slot)) != str(sign.value) or str(sign) == page.trail.led_by)
    ]
    may_use_header = style != "cursor" and (not is_stated or fold(known.stated.next_header) == "link")
    if may_use_header and "next" in page.links:
        page.led_by = "link"
        return follow(page.links["next"], page.call, page.reply.url, claims, position_only=False)
    for sign, slot in tokens:
        if _is_carrier(sign) and not (slot and slot.kind == "object"):
            page.led_by, page.carried = str(sign), tuple(sign.value)
            link = with_carried(page.reply.url, sign.value, page.trail.carried)
            return follow(link, page.call, page.reply.url, claims, position_only=False)
        if slot:
            page.led_by = str(sign)
            return page.at((slot, sign.value))
    # Without a list, `next` is more likely a neighbour of this record than a page of it.
    if not signs.items and not is_stated and not page.contract.next:
        return None
    if urls and ("?" in str(urls[0]) or not page.is_record):
        page.led_by = "link"
        return follow(str(urls[0]), page.call, page.reply.url, claims, position_only=signs.several)
    for sign, _ in tokens:
        if not known.slots.keys() & {"page", "offset"} and (name := _parameter_for(sign)):
            page.led_by = str(sign)
            return page.at((_guessed(page, name), sign.value))
    return None


def _guessed(page: Page, name: str) -> Slot:
    """A `next_cursor` goes in `cursor` or `start_cursor`: if the first has no effect, try the other."""
    usual, other = page.undeclared(name), page.undeclared(f"start_{name}")
    if page.sent(other) is not None:
        return other
    page.has_new_way = page.is_repeat and name == "cursor"
    return other if page.has_new_way else usual


def _named_for_inputs(page: Page) -> Target | None:
    """Fields named for inputs, such as `NextKeyMarker` and `NextVersionIdMarker`, go together."""
    if not page.signs.items or page.is_record or page.known.stated.next or page.known.stated.next_header:
        return None
    cursor = page.known.slot("cursor")
    fields = [
        sign for sign in page.signs.beside.values() if sign.value is None or type(sign.value) in (str, int)
    ]
    pairs = [(sign, slot) for sign in fields if (slot := page.known.by_stem.get(stem(sign.name)))]
    told = [(sign, slot) for sign, slot in pairs if sign.name.startswith(FORWARD)]
    if not told and not page.signs.nexts and (page.says_more or (cursor and page.items)):
        told = [
            (sign, slot)
            for sign, slot in pairs
            if sign.name == slot.name and (page.says_more or slot is cursor)
        ]
        if cursor and not told and page.known.by_stem:
            told = [(sign, cursor) for sign in fields if _names_as_source(cursor, sign)][:1]
        # Without a word such as "next", a field may only repeat what was sent.
        told = [(sign, slot) for sign, slot in told if str(sign.value) != str(page.sent(slot))]
    if not (live := [(sign, slot) for sign, slot in told if sign.value not in ENDS]):
        return None
    page.led_by = str(live[0][0])
    ended = [(slot, UNSET) for sign, slot in told if sign.value in ENDS]
    return page.at(*((slot, sign.value) for sign, slot in live), *ended)


def _names_as_source(cursor: Slot, field: Sign) -> bool:
    """Whether the input's description mentions a field that is named as tokens are."""
    words = re.findall(r"\w+", cursor.description)
    return field.path[-1] in words and field.name.startswith(("last", "end", "next"))


def _is_carrier(sign: Sign) -> bool:
    """An object of the next call's parameters, rather than a record's field that is called `continue`."""
    if sign.name not in CARRIERS or not isinstance(sign.value, dict):
        return False
    names = map(fold, sign.value)
    return sign.name != "continue" or any(n in POSITIONS or n.endswith("continue") for n in names)


def _parameter_for(token: Sign) -> str:
    """The usual name of the input for a token, where the description declares none."""
    key = token.path[-1]
    name = key if fold(key) == "nexttoken" else re.sub(r"(?i)^(x-)?next[-_]?", "", key)
    if name != key and key[0].islower():
        name = name[:1].lower() + name[1:]
    is_known = any(fold(name) in INPUTS[role] for role in ("cursor", "page", "offset"))
    return name if is_known and isinstance(token.value, str | int) else ""
