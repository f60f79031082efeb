import pytest
from support.specs import load, posting

from toolcrib.model.errors import SpecError
from toolcrib.sources.limits import MAX_FILES


@pytest.mark.parametrize(("length", "count"), [(63, 1), (64, 0)])
def test_a_chain_of_references_has_a_limit_and_is_no_circle(write_spec, length, count):
    links = [{"$ref": f"#/components/parameters/{n}"} for n in range(length)]
    parameters = dict(enumerate([*links[1:], {"name": "a", "in": "query"}]))
    spec = load(write_spec({"/a": {"get": {"parameters": links[:1]}}}, components={"parameters": parameters}))
    assert spec.count == count
    assert ["limit of 63" in problem.message for problem in spec.problems] == [True] * (1 - count)


@pytest.mark.slow
def test_a_spec_may_have_as_many_files_as_the_limit(write_spec, tmp_path):
    def spread_over(files):
        fields = {n: {"$ref": f"{n}.json"} for n in range(1, files)}
        return write_spec({"/a": posting({"properties": fields})})

    for n in range(MAX_FILES):
        (tmp_path / f"{n + 1}.json").write_bytes(b"{}")
    assert load(spread_over(MAX_FILES)).count == 1
    with pytest.raises(SpecError, match="20,000 files"):
        load(spread_over(MAX_FILES + 1))
