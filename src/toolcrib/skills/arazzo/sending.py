"""The requests of one run, each sent once: a run that stopped to wait gets their answers from its journal."""

import asyncio
import math
import time
from collections import Counter

import msgspec
from msgspec import Struct, structs

from toolcrib.calls.failures.limits import retry_after
from toolcrib.calls.local.journal import Journal, cut_off
from toolcrib.calls.pipeline import Pipeline
from toolcrib.model.approval import Approval
from toolcrib.model.call import Call, Caller
from toolcrib.model.errors import CallError
from toolcrib.model.http import Reply
from toolcrib.model.types import Json, JsonObject

_LONGEST_WAIT = 300.0


class Failed(Exception):
    """A step failed, and an action may yet deal with it."""

    def __init__(self, step: str, error: CallError) -> None:
        self.step = step
        self.error = error


class Stopped(Failed):
    """No action may deal with this one."""


class Paused(Stopped):
    """The same call will go on from here."""


class Sent(Struct):
    status: int | None = None
    headers: dict[str, str] = {}
    body: Json = None
    url: str = ""
    mocked: bool = False
    failure: JsonObject = {}  # the arguments of a `CallError`

    @property
    def error(self) -> CallError | None:
        return CallError(**self.failure, status=self.status) if self.failure else None


class Sender:
    def __init__(self, pipeline: Pipeline, caller: Caller, journal: Journal) -> None:
        self._pipeline = pipeline
        self._caller = caller
        self._journal = journal
        self._is_live = False  # whether the last step was sent and not replayed
        # A model's client gives up after a minute, and a program does not.
        self._deadline = time.monotonic() + pipeline.catalog.settings.timeout if caller.budget else math.inf
        self._written: Counter[str] = Counter()
        self._latest = Sent()
        self.step = ""  # the latest
        self.mocked = False

    async def send(self, step: str, call: Call) -> Sent:
        self.step, endpoint = step, call.endpoint
        done = self._journal.replay(step)
        self._is_live = done is None
        sent = msgspec.convert(done.result, Sent) if done else await self._exchange(step, call)
        self._latest, self.mocked = sent, self.mocked or sent.mocked
        if endpoint.writes and (not sent.failure or 300 <= (sent.status or 0) < 400):
            self._written[f"{step} ({endpoint.entry.key})"] += 1
        if not done:
            self._journal.note(step, sent, writes=endpoint.writes)
            if endpoint.writes:
                await self._journal.keep()
        # Our own refusals, and a write that may have happened, are not the workflow's to retry.
        if (error := sent.error) and (
            error.code == "outcome_unknown" or (sent.status is None and error.code != "upstream_unavailable")
        ):
            raise Stopped(step, error)
        return sent

    async def _exchange(self, step: str, call: Call) -> Sent:
        if self._journal.was_cut_off:
            raise Stopped(step, cut_off())
        await self._wait(step, 0)
        caller = self._caller
        if call.endpoint.writes:
            await self._journal.begin_writing()
            caller = structs.replace(caller, approver=self._ask) if caller.approver else caller
        outcome = await self._pipeline.exchange(call, caller)
        sent = Sent(body=outcome.answer.data if outcome.answer else None)
        if reply := outcome.reply:
            sent = Sent(reply.status, reply.headers, sent.body, reply.url, reply.mocked)
        if error := outcome.error:
            if error.code == "approval_required":
                raise Paused(step, error)
            told = ("code", "message", "hint", "issues", "retryable", "retry_after")
            sent.failure = {name: getattr(error, name) for name in told}
        return sent

    async def _ask(self, approval: Approval) -> bool:
        """A run that ends while a person is asked has sent nothing, and can go on later."""
        assert self._caller.approver
        await self._journal.keep()
        answer = await self._caller.approver(approval)
        await self._journal.begin_writing()
        return answer

    async def wait_to_retry(self, step: str, usual: float) -> None:
        """The API's `Retry-After` overrules the workflow."""
        asked = retry_after(Reply(self._latest.status or 0, self._latest.headers))
        await self._wait(step, usual if asked is None else asked)

    async def _wait(self, step: str, seconds: float) -> None:
        if not self._is_live:
            return
        if seconds > _LONGEST_WAIT or time.monotonic() + seconds > self._deadline:
            hint = "Call again with the same inputs, and the run goes on from this step."
            error = CallError("upstream_unavailable", "The run is out of time.", hint, retryable=True)
            error.retry_after = seconds or None
            raise Paused(step, error)
        await asyncio.sleep(seconds)

    def explained(self, failed: Failed) -> CallError:
        error, paused = failed.error, isinstance(failed, Paused)
        done = ", ".join(text + f" {count} times" * (count > 1) for text, count in self._written.items())
        before = (
            f"Writes that had already happened: {done}." if done else "No earlier step had written anything."
        )
        # The step's own message is last, since it may end in a command to copy.
        error.message = f"{before} Step {failed.step} {'waits' if paused else 'failed'}. {error.message}"
        if done and paused:
            error.hint += " Finished writes will not be repeated."
        elif done:
            error.hint = f"Calling the Skill again would repeat those writes. {error.hint}"
            error.retryable = False
        return error
