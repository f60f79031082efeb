"""`toolcrib mock`, over real connections."""

import contextlib
import http.client
import json
import socket

import pytest
from support.mocking import run, serving_mock
from support.shop import write_shop

from toolcrib import Toolset
from toolcrib.mock.connection import MAX_BODY_BYTES, MAX_HEAD_BYTES


@pytest.fixture(scope="module")
def mock(shop):
    with serving_mock(shop) as served:
        yield served


def raw(mock, request):
    with socket.create_connection(("127.0.0.1", int(mock.url.rpartition(":")[2])), 30) as link:
        link.sendall(request)
        link.shutdown(socket.SHUT_WR)
        return link.makefile("rb").read()


def test_a_thing_is_read_back_with_or_without_the_base_path(mock):
    made = mock.ask("POST /v1/orders?api_key=any", {"title": "Tea"})
    assert (made.status, made.headers["location"]) == (201, f"{mock.url}/v1/orders/{made.data['id']}")
    assert mock.ask(f"GET /orders/{made.data['id']}").data == made.data
    head = mock.ask(f"HEAD /orders/{made.data['id']}")
    assert (head.status, head.data) == (200, b"")


@pytest.mark.parametrize(
    ("line", "body", "field"),
    [
        ("POST /orders", {}, "body.title"),
        ("POST /orders", {"title": "Tea", "quantity": 0}, "body.quantity"),
        ("POST /orders", {"title": "Tea", "quantity": "5"}, "body.quantity"),
        ("GET /orders?state=lost", None, "query.state"),
        ("GET /orders?colour=red", None, "query.colour"),
        ("GET /orders/seven", None, "path.orderId"),
    ],
)
def test_a_request_that_does_not_fit_is_refused(line, body, field, mock):
    refused = mock.ask(line, body)
    assert (refused.status, [error["field"] for error in refused.data["errors"]]) == (400, [field])


@pytest.mark.parametrize(
    ("line", "body", "media_type", "status", "words"),
    [
        ("GET /order", None, "", 404, "GET /orders"),
        ("PUT /orders", None, "", 405, "GET, POST"),
        ("POST /orders", b"{", "application/json", 400, "cannot be read"),
        ("POST /orders", b"[" * 100_000, "application/json", 400, "cannot be read"),
        ("POST /orders", b"title=Tea", "text/plain", 415, "application/json"),
    ],
    ids=range(5),
)
def test_other_mistakes_are_named(line, body, media_type, status, words, mock):
    refused = mock.ask(line, body, {"Content-Type": media_type})
    assert refused.status == status and words in refused.data["message"]


@pytest.mark.parametrize(
    ("request_bytes", "status"),
    [
        (b"hello\r\n\r\n", 400),
        (b"GET /orders HTTP/1.1\r\nno colon\r\n\r\n", 400),
        (b"POST /orders HTTP/1.1\r\nContent-Length: -1\r\n\r\n", 400),
        (b"POST /orders HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
        (b"POST /orders HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % (MAX_BODY_BYTES + 1), 413),
        (b"GET /orders HTTP/1.1\r\nLong: " + b"x" * 2 * MAX_HEAD_BYTES + b"\r\n\r\n", 431),
    ],
    ids=range(6),
)
def test_broken_http_is_refused(request_bytes, status, mock):
    assert raw(mock, request_bytes).startswith(b"HTTP/1.1 %d " % status)


def test_chunks_and_several_requests_on_one_connection(mock):
    post = b"POST /orders HTTP/1.1\r\nTransfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n"
    chunks = b'9\r\n{"title":\r\n6;x=1\r\n"Tea"}\r\n0\r\n\r\n'
    said = raw(mock, post + chunks + b"GET /orders/5 HTTP/1.0\r\n\r\n")
    assert [part[:3] for part in said.split(b"HTTP/1.1 ")[1:]] == [b"100", b"201", b"200"]
    assert b'"title":"Tea"' in said


def test_several_apis_are_told_apart_and_filters_hold(shop):
    with serving_mock(f"a={shop}", f"b={shop}", "--deny", "DELETE *") as mock:
        made = mock.ask("POST /a/orders", {"title": "Only in a"}).data
        assert mock.ask(f"GET /a/v1/orders/{made['id']}").data == made
        assert mock.ask(f"GET /b/orders/{made['id']}").data["title"] != made["title"]
        assert mock.ask(f"DELETE /a/orders/{made['id']}").status == 405


def test_the_seed_decides_the_data(shop, mock):
    with serving_mock(shop, "--seed", 0) as same, serving_mock(shop, "--seed", 1) as other:
        first, second, third = (each.ask("GET /orders/1/notes").data for each in (mock, same, other))
    assert first == second != third


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    spec = write_shop(tmp_path_factory.mktemp("faulty"))
    faults = ["429=7:closeOrder", "500@25%:GET /notes/*", "drop:createOrder", "timeout:updateOrder"]
    faults += ["delay=600:listNotes", "delay=0.01:getOrder", "503:deleteOrder"]
    with serving_mock(spec, *(f"--fault={fault}" for fault in faults)) as served:
        yield served


def test_a_rate_limit_says_when_to_retry(faulty):
    refused = faulty.ask("POST /orders/1/close")
    assert (refused.status, refused.headers["retry-after"]) == (429, "7")


def test_a_rate_is_kept_roughly(faulty):
    with contextlib.closing(faulty.connect()) as connection:
        failures = 0
        for _ in range(400):
            connection.request("GET", "/notes/1")
            failures += "message" in json.load(connection.getresponse())
    assert 70 < failures < 130


def test_a_refused_write_has_no_effect(faulty):
    assert (faulty.ask("DELETE /orders/8").status, faulty.ask("GET /orders/8").status) == (503, 200)


def test_a_write_whose_answer_is_lost_has_happened(faulty, shop):
    with pytest.raises(http.client.RemoteDisconnected):
        faulty.ask("POST /orders", {"title": "First"})
    with Toolset.load(shop, base_url=faulty.url, writes="allow") as tools:
        assert tools.call("createOrder", {"title": "Second"}).error["code"] == "outcome_unknown"
    assert [order["title"] for order in faulty.ask("GET /orders").data["items"][:2]] == ["Second", "First"]


@pytest.mark.parametrize(("line", "body"), [("PATCH /orders/3", {}), ("GET /orders/3/notes", None)])
def test_a_hanging_request_holds_up_no_other(line, body, faulty):
    with pytest.raises(TimeoutError):
        faulty.ask(line, body, timeout=0.2)
    assert faulty.ask("GET /orders/3").status == 200


@pytest.mark.parametrize(
    ("fault", "words"),
    [("boom", "KIND"), ("500@2", "from 0 to 1"), ("drop=3", "seconds"), ("500:listOrder", "'listOrders'")],
)
def test_a_wrong_fault_is_explained(fault, words, shop):
    done = run("mock", shop, "--fault", fault)
    assert done.exit_code == 2 and words in done.stderr


def test_a_busy_port_is_explained(shop, mock):
    done = run("mock", shop, "--port", mock.url.rpartition(":")[2])
    assert done.exit_code == 2 and mock.url.rpartition(":")[2] in done.stderr
