import gzip
import json

import pytest
from support.specs import body_schema, keys, load, posting, skipped
from support.upstream import Answer, Upstream

from toolcrib.model.errors import SpecError
from toolcrib.sources.fetch import FetchOptions

TEXT = {"type": "string"}
SIGNED = FetchOptions(headers={"X-Key": "s3cret"}, query={"key": "s3cret"})


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLCRIB_CACHE_DIR", str(tmp_path / "cache"))  # ports come round again


@pytest.fixture
def other():
    with Upstream() as server:
        yield server


def document(schema=TEXT, path="/a"):
    return {"openapi": "3.1.0", "servers": [{"url": "../v1"}], "paths": {path: posting(schema)}}


def serve(server, files):
    server.respond = lambda request: files.get(request.path, Answer(status=404))


def moved(url):
    return Answer(status=302, headers={"Location": url})


def saw_secret(server):
    return any("s3cret" in f"{request.target} {request.headers}" for request in server.seen)


def test_references_and_servers_hang_from_where_the_spec_was_found(upstream):
    packed = Answer(gzip.compress(b"type: string"), headers={"Content-Encoding": "gzip"})
    serve(
        upstream,
        {"/": moved("/x/docs/api"), "/x/docs/api": document({"$ref": "a.yaml"}), "/x/docs/a.yaml": packed},
    )
    spec = load(f"{upstream.url}/")
    assert (spec.api.servers, body_schema(spec), spec.files) == ((f"{upstream.url}/x/v1",), TEXT, [])


def test_a_public_spec_is_fetched_without_credentials(upstream):
    upstream.script(document())
    assert load(upstream.url, SIGNED).count == 1
    assert not saw_secret(upstream)


def test_a_page_that_only_shows_the_spec_gets_no_credentials(upstream):
    upstream.script(Answer(b"<html><title>api.yaml at main</title><a href='/login'>Sign in</a></html>"))
    with pytest.raises(SpecError, match="HTML page"):
        load(f"{upstream.url}/acme/api/blob/main/api.yaml", SIGNED)
    assert not saw_secret(upstream)


@pytest.mark.parametrize(
    "refusal", [Answer(status=401), Answer(b"<html>Sign in</html>"), Answer(b"<html><input type=password>")]
)
def test_credentials_go_to_the_origin_that_asks_and_no_further(upstream, other, refusal):
    files = {
        "/api": document({"allOf": [{"$ref": "a"}, {"$ref": f"{other.url}/b"}]}),
        "/a": moved(f"{other.url}/b?key=s3cret"),
    }
    upstream.respond = lambda request: files[request.path] if request.headers["X-Key"] else refusal
    other.script(TEXT)
    spec = load(f"{upstream.url}/api", SIGNED, ref_origins=(other.url,))
    assert body_schema(spec) == {"allOf": [TEXT, TEXT]}
    assert upstream.seen[-1].query == {"key": "s3cret"}
    assert not saw_secret(other)


def test_a_redirect_to_another_origin_takes_no_credentials_or_servers_along(upstream, other):
    upstream.script(moved(f"{other.url}/docs/api"))
    other.script(document())
    spec = load(f"{upstream.url}/docs/api", SIGNED, base_url=upstream.url)
    assert (saw_secret(upstream), saw_secret(other)) == (True, False)
    assert spec.api.servers == (f"{upstream.url}/v1",)


def test_secrets_in_the_url_are_used_but_never_shown(upstream):
    upstream.script(Answer(status=403))
    with pytest.raises(SpecError, match="/api answered HTTP 403") as refusal:
        load(f"{upstream.url.replace('//', '//me:s3cret@')}/api?token=s3cret")
    assert "s3cret" not in str(refusal.value)
    assert upstream.seen[0].headers["Authorization"] == "Basic bWU6czNjcmV0"


def test_another_origin_is_not_asked_unless_it_is_allowed(upstream, other, write_spec):
    serve(
        upstream,
        {"/direct": document({"$ref": other.url}), "/hop": document({"$ref": "a"}), "/a": moved(other.url)},
    )
    local = write_spec({"/a": posting({"$ref": other.url})})
    for location in (f"{upstream.url}/direct", f"{upstream.url}/hop", local):
        assert "ref_origins" in skipped(load(location))["POST /a"].message
    assert other.seen == []


def test_a_remote_document_reads_no_local_file(upstream, write_spec, tmp_path):
    (tmp_path / "private.json").write_text(json.dumps(TEXT), "utf-8")
    private = (tmp_path / "private.json").as_uri()
    serve(upstream, {"/api": document({"$ref": private}), "/part": {"$ref": private}, "/hop": moved(private)})
    local = write_spec({"/a": posting({"$ref": f"{upstream.url}/part"})})
    for spec in (load(f"{upstream.url}/api"), load(local, ref_origins=(upstream.url,))):
        assert "may not read local files" in skipped(spec)["POST /a"].message
    with pytest.raises(SpecError, match="valid HTTP URL"):
        load(f"{upstream.url}/hop")


def test_an_unchanged_url_is_revalidated_and_a_changed_one_followed(upstream):
    upstream.script(Answer(document(), headers={"ETag": '"1"'}), Answer(status=304), document(path="/b"))
    first = load(upstream.url)
    assert load(upstream.url) is first
    assert upstream.seen[1].headers["If-None-Match"] == '"1"'
    assert keys(load(upstream.url)) == ["POST /b"]


@pytest.mark.parametrize(
    "fault",
    [
        Answer(hang_up=True),
        Answer(status=503),
        Answer(b"<html>Down</html>"),
        Answer(b"openapi: 3.1.0\n", headers={"Content-Length": 99, "Connection": "close"}),
    ],
)
def test_a_failing_url_keeps_the_last_good_version_and_says_so(upstream, fault):
    upstream.script(document())
    assert load(upstream.url).problems == []
    upstream.script(fault)
    spec = load(upstream.url)
    assert (keys(spec), [problem.kind for problem in spec.problems]) == (["POST /a"], ["stale"])
    upstream.script(document())
    assert load(upstream.url).problems == []


def test_a_passing_fault_in_one_file_is_not_taken_for_a_smaller_api(upstream):
    serve(upstream, {"/api": document({"$ref": "a"}), "/a": Answer(status=500)})
    with pytest.raises(SpecError, match="/a answered HTTP 500"):
        load(f"{upstream.url}/api")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (moved("/again"), "redirects more than 5"),
        (Answer(headers={"Content-Length": 2**40}), "larger than the limit"),
    ],
)
def test_a_download_has_limits(upstream, answer, message):
    upstream.script(answer)
    with pytest.raises(SpecError, match=message):
        load(upstream.url)
