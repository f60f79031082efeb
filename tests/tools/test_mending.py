"""Descriptions that, taken to the letter, leave no call to make or name the wrong server."""

import json

import pytest
from support.schemas import INTEGER, TEXT, OneOperation, array, body, parameter, problems, record, ref

from toolcrib import Toolset


def test_a_path_value_of_read_only_fields_is_text(write_spec, upstream):
    api = OneOperation(
        write_spec,
        path="/plugins/{version}",
        parameters=[parameter("version", ref("Version"), "path")],
        schemas={"Version": record(major=INTEGER | {"readOnly": True})},
    )
    assert api.call("act", {"version": "1.2.0"}).ok
    assert upstream.seen[0].line == "GET /plugins/1.2.0"


@pytest.mark.parametrize(
    ("media_type", "schema"),
    [("multipart/form-data", TEXT), ("application/x-www-form-urlencoded", array(TEXT))],
)
def test_a_form_that_is_declared_as_no_object_takes_any_fields(write_spec, upstream, media_type, schema):
    api = OneOperation(write_spec, requestBody=body(schema, media_type))
    assert api.call("act", {"body": {"title": "Jam"}}).ok
    assert b"title=Jam" in upstream.seen[0].body or b'name="title"\r\n\r\nJam' in upstream.seen[0].body


def test_a_pattern_for_one_character_is_meant_for_each(write_spec):
    api = OneOperation(write_spec, record(code=TEXT | {"pattern": "^[a-z]$", "minLength": 3}))
    assert api.call("act", {"code": "abc"}).ok
    assert list(problems(api.call("act", {"code": "ab1"}))) == ["code"]


@pytest.fixture
def azure(tmp_path, upstream):
    def load(template, **endpoint):
        document = {
            "swagger": "2.0",
            "host": upstream.url.removeprefix("http://"),
            "schemes": ["http"],
            "basePath": "/v1",
            "x-ms-parameterized-host": {
                "hostTemplate": template,
                "parameters": [{"$ref": "#/parameters/Endpoint"}],
            },
            "parameters": {"Endpoint": {"name": "endpoint", "in": "path", "type": "string", **endpoint}},
            "paths": {"/keys": {"get": {"operationId": "listKeys"}}},
        }
        (tmp_path / "api.json").write_text(json.dumps(document), "utf-8")
        return Toolset.load(tmp_path / "api.json")

    return load


@pytest.mark.parametrize("scheme", ["", "http://"])
def test_a_parameterized_host_takes_the_place_of_the_host(azure, upstream, scheme):
    assert azure("{endpoint}/vault", default=upstream.url.replace("http://", scheme)).call("listKeys").ok
    assert upstream.seen[0].line == "GET /vault/v1/keys"


def test_nothing_is_sent_while_a_host_lacks_a_value(azure, upstream):
    error = azure("{endpoint}").call("listKeys").error
    assert "{endpoint}/v1" in error["message"]
    assert "--base-url" in error["hint"]
    assert not upstream.seen
