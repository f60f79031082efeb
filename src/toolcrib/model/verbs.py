"""Whether an operation changes anything, judged by its method and its words."""

import re

from toolcrib.model.operation import PLACEHOLDER, Entry

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "QUERY"})

READING = frozenset(
    """get list fetch retrieve return read show find search query view describe download check lookup
    look count display obtain provide preview test validate verify determine export watch browse
    filter""".split()
)
_ASKING = READING - {"test", "verify", "export", "watch", "return", "provide", "obtain"} | {
    "paginate", "render", "calculate", "estimate",
}  # fmt: skip
# Hardly ever nouns, so one sighting as the action is enough.
_CHANGING = frozenset(
    """delete remove revoke destroy purge erase wipe uninstall cancel create reset disable enable
    logout signout unsubscribe subscribe restart reboot shutdown terminate send resend add approve
    reject activate deactivate rename unlink unlock unblock unpublish unregister deregister unfollow
    unarchive undelete modify suspend unsuspend invalidate regenerate insert submit disconnect
    unassign unban""".split()
)
# Also nouns or adjectives ("open orders", "transfer status"), so these need a second sighting.
_MAYBE_CHANGING = frozenset(
    """update set open close start stop publish push share archive transfer merge run trigger refund
    invite edit change move copy clear flush kill lock block ban pause resume restore rotate save
    upload install register confirm accept decline assign execute sync toggle mark leave
    join follow post pay exchange refresh import deploy apply""".split()
)
_WORD = re.compile(r"[A-Z]+(?![a-z])\d*|[A-Z]?[^\W_A-Z]+")
_ENDING = re.compile(r"(?<=.)(?:ies|ie|ys?|s?es|se|s+|e)$")
_OBJECT_MARKS = frozenset({"a", "an", "the", "all", "this", "your", "one"})


def split_words(text: str) -> list[str]:
    """`listAPIKeys_v2` gives list, api, keys, v2."""
    return " ".join(_WORD.findall(text)).lower().split()


def last_word(name: str) -> str:
    """It says what a name holds, as in `billingEmail`."""
    return "".join(split_words(name)[-1:])


def rough_stem(word: str) -> str:
    """What `categories` shares with `category`, and `creates` with `create`. Only for comparing."""
    return _ENDING.sub("", word)


def verb_forms(word: str) -> tuple[str, ...]:
    """The word, and what it would be without each ending of the third person."""
    return word, word.removesuffix("s"), word.removesuffix("es"), word.removesuffix("ies") + "y"


def is_write(entry: Entry) -> bool:
    if entry.safe:
        return False
    return entry.method.upper() not in SAFE_METHODS or (entry.method == "GET" and _names_a_change(entry))


def looks_like_read(entry: Entry) -> bool:
    """Whether a POST seems only to ask, as a search with its filter in the body does. Only a user can say."""
    if entry.method != "POST" or entry.safe:
        return False
    told = [_plain_verb(word) for word in split_words((entry.summary or entry.description)[:60])[:1]]
    in_path = _action_words(PLACEHOLDER.sub("", entry.path).rstrip("/"))[:1]
    words = {*told, *split_words(entry.id), *split_words(entry.path.rpartition("/")[2].partition("{")[0])}
    # "Get or create" changes something, and so may anything whose summary opens with such a verb.
    if words & _CHANGING or not _MAYBE_CHANGING.isdisjoint(told):
        return False
    return any(word in _ASKING for word in (*told, *in_path, *_action_words(entry.id)[:1]))


def _names_a_change(entry: Entry) -> bool:
    told = split_words((entry.summary or entry.description)[:60])
    said = _plain_verb(told[0]) if told else ""
    in_path = _action_words(PLACEHOLDER.sub("", entry.path).rstrip("/"))
    in_id = _action_words(entry.id)
    # A summary that only repeats the method and path says nothing.
    if said in READING and told[1:2] != split_words(entry.path)[:1]:
        return False
    if len(in_path) == 1 and in_path[0] in _CHANGING:
        return True
    actions = {*in_path[:1], *in_id[:1], *split_words(entry.id)[-1:]}
    if said in _CHANGING:
        return True
    if said in _MAYBE_CHANGING and (not _OBJECT_MARKS.isdisjoint(told[1:2]) or in_path == [said]):
        return True
    if not READING.isdisjoint(split_words(entry.id)):
        return False
    return bool(actions & _CHANGING) or (
        said in _MAYBE_CHANGING and said in in_id[:1] and said in in_path[:1]
    )


def _action_words(name: str) -> list[str]:
    """The words after the last separator: `revoke` in `/auth.revoke`."""
    return split_words(re.split(r"[/.:=]", name.removesuffix(".json").removesuffix(".php"))[-1])


def _plain_verb(word: str) -> str:
    """`deletes` gives delete; `deleted` stays as it is."""
    forms = verb_forms(word)
    return next((f for f in forms if f in READING or f in _CHANGING or f in _MAYBE_CHANGING), word)
