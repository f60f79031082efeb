"""Operations that run here: Python functions and Skills."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from toolcrib.calls.decoding import Answer
from toolcrib.calls.reruns import run_function
from toolcrib.model.call import Call, Caller
from toolcrib.model.envelope import to_json
from toolcrib.model.http import JSON, Request
from toolcrib.model.types import Json

if TYPE_CHECKING:
    from toolcrib.calls.pipeline import Pipeline


class Stepwise(ABC):
    """A handler that works by sending other calls. Each of those is approved, and it is not."""

    @abstractmethod
    async def run(self, pipeline: "Pipeline", call: Call, caller: Caller) -> Answer: ...

    async def __call__(self, call: Call, caller: Caller) -> Json:
        raise TypeError("only a pipeline can run this")


async def run_here(pipeline: "Pipeline", call: Call, caller: Caller, request_id: str) -> Answer:
    endpoint, handler = call.endpoint, call.endpoint.operation.handler
    assert handler
    if isinstance(handler, Stepwise):
        return await handler.run(pipeline, call, caller)
    request = Request(endpoint.method, endpoint.path, {"Content-Type": JSON}, to_json(call.inputs.body or {}))
    return Answer(await run_function(handler, call, request, caller, pipeline.services, request_id))
