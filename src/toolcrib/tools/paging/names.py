"""What APIs call the parts of paging. Every name here is folded: `page[size]` and `pageSize` are one."""

import functools
import re

# Whose name it is, as in `@odata.nextLink`, `X-WP-TotalPages` and `opc-next-page`.
_MAKER = (
    r"^((x-)?(?!has-|is-|next-)[a-z]+-(?=next-?[a-z]|total-?(pages|count)$|continuation|after$)"
    r"|x-(ms-|amz-)?|@?odata\.)"
)


@functools.lru_cache(maxsize=4096)
def fold(name: str) -> str:
    plain = re.sub(_MAKER, "", name.lower())
    return re.sub(r"^(pagination|paging)(?!.?(token|key)|$)|[^a-z0-9]", "", plain)


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Inputs by role, the likeliest first.
INPUTS = {
    "cursor": _words(
        "cursor pagetoken nexttoken nextpagetoken startcursor pagecursor nextcursor aftercursor cursorafter"
        " continuationtoken continuation continue marker pagemarker nextmarker exclusivestartkey skiptoken"
        " startingtoken starttoken scrollid bookmark nextkey pagekey startkey pageid paginationtoken"
        " paginationkey pagingtoken cursormark next nextpage"
    ),
    "after": _words("startingafter startafter afterid after pageafter sinceid lastid since"),
    "before": _words("endingbefore beforeid maxid before pagebefore"),
    "page": _words("page pagenumber pagenum pageno pageindex currentpage current p"),
    "offset": _words("offset skip startat startindex pageoffset startrow firstresult skipcount start from"),
    "size": _words(
        "limit perpage pagesize maxresults top pagelimit maxitems maxrecords maxkeys itemsperpage"
        " resultsperpage pagelen maxpagesize maxresultcount hitsperpage first count size take rows max ps"
    ),
}
# These mean other things too, and so choose a page only as numbers beside a page size.
VAGUE = frozenset(_words("start from current p"))
POSITIONS = frozenset(name for role, names in INPUTS.items() if role != "size" for name in names)

# Fields of an answer, and response headers.
ITEMS = _words("data items results value values edges nodes records entries elements rows hits content list")
NOT_ITEMS = frozenset(_words("errors warnings links included includes facets sort filters fields columns"))
# Objects that hold the facts about a page, beside its items.
WRAPPERS = frozenset(
    _words(
        "meta metadata responsemetadata pagination paging pageinfo page pages pager links cursors cursor next"
        " nextpage info resultinfo"
    )
)
NEXT = re.compile(
    r"next(page|records|results?)?(url|uri|link|href|cursor(mark)?|token|marker|offset|key|start|id|number|batch)?"
    r"|(next)?continuation(token)?|continue|lastevaluatedkey|endcursor|after(cursor|url)|nextpageparams"
)
CARRIERS = frozenset(_words("continue nextpageparams"))  # as objects, these hold the next call's parameters
NEXT_PARTS = _words("href url uri link cursor token after offset startingafter page")  # of an object `next`
# These may as well repeat what was sent, so they count only where they differ from it.
MAYBE_NEXT = frozenset(
    _words("cursor after marker pagetoken paginationtoken pagingtoken bookmark scrollid offset skiptoken")
)
ENDS: tuple[object, ...] = (None, "", 0, "0", -1, {})  # what APIs put for "no next page"
MORE = frozenset(
    _words(
        "hasmore hasnext hasnextpage more hasmoreitems hasmoreresults hasmorepages moreresults moreavailable"
        " moreitems morerecords istruncated"
    )
)
LAST = frozenset(_words("islast islastpage lastpage last endofstream"))
TOTAL = _words(
    "totalcount total totalitems totalresults totalelements totalrecords totalentries totalsize totalhits"
    " totalitemcount totalrecordcount numfound count"
)
PAGES = _words("totalpages pages pagecount lastpage numpages nbpages totalpagecount")
ENVELOPES = frozenset(_words("_embedded d"))  # HAL and OData 2 put every list in one of these
_LEADS = WRAPPERS | MORE | {*PAGES, "link", "offset", "startat", "d"}
_COUNTS = ("total", *TOTAL)


@functools.lru_cache(maxsize=4096)
def may_lead_on(name: str) -> bool:
    """Whether a field or header of this name is reason enough to look for a next page."""
    folded = fold(name)
    return folded in _LEADS or folded.endswith("links") or bool(NEXT.fullmatch(folded))


@functools.lru_cache(maxsize=4096)
def is_sign(name: str) -> bool:
    """The same for an operation that takes a position, where a count or a likely token is enough."""
    folded = fold(name)
    return may_lead_on(name) or folded in LAST or folded in MAYBE_NEXT or folded.startswith(_COUNTS)


def stem(folded: str) -> str:
    """What a token's field and its parameter have in common: `next_cursor` and `start_cursor`."""
    return re.sub(r"^(next|start|end)(?=.)", "", folded)
