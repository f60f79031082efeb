"""What a POST holds, and who answers it."""

import contextlib

import mcp_types as types
import pydantic_core
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.types import Receive, Scope, Send

from toolcrib.model.types import Json, JsonObject
from toolcrib.server.direct import DirectCall
from toolcrib.server.elicitation import Means, shows_forms
from toolcrib.server.http import questions
from toolcrib.server.http.callers import Visit
from toolcrib.server.http.front import VISIT, HostedFront
from toolcrib.server.http.wire import Headers, Reply, read_body, replaying, send_json


async def answer(front: HostedFront, visit: Visit, scope: Scope, receive: Receive, send: Send) -> None:
    body, headers = await read_body(receive), visit.headers
    if scope["method"] == "POST" and _is_plain(headers):
        version = headers.get("mcp-protocol-version")
        legacy = version is None or version in HANDSHAKE_PROTOCOL_VERSIONS
        if await _call(front, visit, body, legacy, Reply(send)):
            return
        if legacy and visit.grant.approver == "client":
            message = _parsed(body)
            method = message.get("method")
            if method == "initialize" and _offers_forms(message):
                send = questions.marking_session(send)
            elif method is None and ("result" in message or "error" in message):
                await questions.deliver(front.engine.services.state, visit.caller, message)
                await send_json(send, 202, None)
                return
    await front.transport.handle_request({**scope, VISIT: visit}, replaying(body, receive), send)


async def _call(front: HostedFront, visit: Visit, body: bytes, legacy: bool, reply: Reply) -> bool:
    """False if the message is left to the SDK."""
    try:
        call = DirectCall(front, body)
        means = _legacy_means(front, visit, reply) if legacy else call.modern_means(visit.headers)
    except ValueError:
        return False
    await reply.finish(call.response(await front.serve(visit, call.params, means), modern=not legacy))
    return True


def _legacy_means(front: HostedFront, visit: Visit, reply: Reply) -> Means:
    if not questions.is_marked(visit.headers):
        return None
    return questions.asking(front.engine.services.state, visit.caller, reply)


def _is_plain(headers: Headers) -> bool:
    accept = headers.get("accept", "")
    return headers.get("content-type", "").partition(";")[0] == "application/json" and (
        "application/json" in accept or "*/*" in accept
    )


def _parsed(body: bytes) -> JsonObject:
    try:
        message: Json = pydantic_core.from_json(body)
    except ValueError:
        return {}
    return message if isinstance(message, dict) else {}


def _offers_forms(initialize: JsonObject) -> bool:
    with contextlib.suppress(ValueError):
        return shows_forms(
            types.InitializeRequestParams.model_validate(initialize.get("params")).capabilities
        )
    return False
