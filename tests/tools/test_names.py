import re

from hypothesis import given
from hypothesis import strategies as st

from toolcrib.model.operation import Entry
from toolcrib.tools.names import argument_names, tool_names

IDS = (
    st.sampled_from(["", "list", "list all", "list_all", "list_get_a", "get_a", "一覧", "x" * 70]) | st.text()
)
ENTRIES = st.lists(
    st.builds(Entry, st.sampled_from(["GET", "POST"]), st.text("/ab_{}", max_size=4) | st.text(), IDS),
    unique_by=lambda entry: entry.key,
)


def test_replacements_are_readable():
    entries = [
        Entry("GET", "/pets/{petId}"),
        Entry("GET", "/issues", "issues/list-for-repo"),
        Entry("GET", "/cups", "list"),
        Entry("GET", "/pots", "list"),
        Entry("GET", "/a", "find_it"),
        Entry("GET", "/b", "find it"),
    ]
    assert tool_names(entries) == [
        "get_pets_by_petId",
        "issues_list-for-repo",
        "list_get_cups",
        "list_get_pots",
        "find_it",
        "find_it_get_b",
    ]


@given(ENTRIES, st.randoms())
def test_tool_names_are_legal_distinct_and_free_of_order(entries, chance):
    names = dict(zip(entries, tool_names(entries), strict=True))
    assert len(set(names.values())) == len(entries)
    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in names.values())
    chance.shuffle(entries)
    assert dict(zip(entries, tool_names(entries), strict=True)) == names


@given(st.lists(st.tuples(st.sampled_from(["query", "body"]), st.text("a$[]_") | st.text()), unique=True))
def test_argument_names_are_legal_and_distinct_and_kept_where_they_can_be(places):
    names = argument_names(tuple(places))
    assert len(set(names)) == len(places)
    assert all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) for name in names)
    assert {name for _, name in places if re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name)} <= set(names)
