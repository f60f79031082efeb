"""Checks a workflow against the catalog, so that what cannot run is refused before anything is sent.

A source description is never fetched: it stands for the toolset's API of that name or location.
"""

import re
from collections.abc import Iterable
from pathlib import Path

from toolcrib.catalog.catalog import Catalog
from toolcrib.model.endpoint import Endpoint
from toolcrib.model.errors import BrokenOperation, did_you_mean
from toolcrib.model.operation import LOCATIONS
from toolcrib.model.types import Json
from toolcrib.skills.arazzo.criteria import compile_criterion
from toolcrib.skills.arazzo.document import Action, Document, Parameter, Source, Step, read_document
from toolcrib.skills.arazzo.expressions import Expression, expressions_in, pointer_steps
from toolcrib.skills.arazzo.payload import Payload, compile_payload
from toolcrib.skills.arazzo.plan import Move, Plan, Reaction
from toolcrib.skills.folder import SkillError
from toolcrib.skills.mentions import argument_names, body_fields, takes_any_field
from toolcrib.tools.inspection import required_inputs

MAX_WORKFLOWS = 50
_SET_BY_TOOLCRIB = {"authorization", "accept", "content-type"}
_IN_SOURCE = re.compile(r"\$sourceDescriptions\.([\w-]+)\.(.+)")
_OPERATION_PATH = re.compile(r"(?:\{?\$sourceDescriptions\.([\w-]+)(?:\.url)?\}?)?#(/paths/.+)")


class _Placed(SkillError):
    """One that already says where."""


class Linker:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._documents: dict[Path, Document] = {}
        self._plans: dict[tuple[Path, str], Plan] = {}

    def document(self, path: Path) -> Document:
        path = path.resolve()
        if path not in self._documents:
            self._documents[path] = read_document(path)
        return self._documents[path]

    def plan(self, path: Path, workflow_id: str) -> Plan:
        if known := self._plans.get((path.resolve(), workflow_id)):
            return known
        document = self.document(path)
        workflows = {workflow.workflow_id: workflow for workflow in document.workflows}
        if workflow_id not in workflows:
            raise SkillError(f"{path} has no workflow {workflow_id!r}.{did_you_mean(workflow_id, workflows)}")
        if len(self._plans) >= MAX_WORKFLOWS:
            raise SkillError(f"it leads to more than the limit of {MAX_WORKFLOWS} workflows.")
        plan = self._plans[path.resolve(), workflow_id] = Plan(path, document, workflows[workflow_id])
        where = ""
        try:
            plan.needs = [self._workflow(plan, name) for name in plan.workflow.depends_on]
            for step in plan.workflow.steps:
                where = f", step {step.step_id}"
                plan.moves.append(self._move(plan, step))
            where = ""
            _check_uses(plan, expressions_in(plan.workflow.outputs))
            _check_shared_parameters(plan)
        except _Placed:
            raise
        except SkillError as error:
            raise _Placed(f"{path}, workflow {workflow_id}{where}: {error}") from None
        return plan

    def _move(self, plan: Plan, step: Step) -> Move:
        if any(move.id == step.step_id for move in plan.moves):
            raise SkillError("another step has this id.")
        if sum(map(bool, (step.operation_id, step.operation_path, step.workflow_id))) != 1:
            raise SkillError("give exactly one of operationId, operationPath and workflowId.")
        target: Endpoint | Plan
        if step.workflow_id:
            target, payload = self._workflow(plan, step.workflow_id), None
            parameters = {("", p.name): p.value for p in plan.workflow.parameters if not p.location}
            parameters |= {("", p.name): p.value for p in step.parameters}
        else:
            target = self._endpoint(plan, step)
            parameters, payload = _parameters(plan, step, target), _payload(step, target)
            _check_required(target, parameters, payload)
        move = Move(
            step.step_id,
            target,
            parameters,
            payload,
            [compile_criterion(criterion) for criterion in step.success_criteria],
            self._reactions(plan, step.on_success, plan.workflow.success_actions),
            self._reactions(plan, step.on_failure, plan.workflow.failure_actions),
            step.outputs,
        )
        if any(reaction.action.type == "retry" for reaction in move.on_success):
            raise SkillError("only a failure can be retried.")
        body = [payload.template, [value for _, value in payload.replacements]] if payload else []
        _check_uses(plan, expressions_in([list(parameters.values()), body, step.outputs]))
        _check_uses(plan, move.tested)
        return move

    def _reactions(self, plan: Plan, own: tuple[Action, ...], shared: tuple[Action, ...]) -> list[Reaction]:
        reactions = []
        for action in (*own, *(each for each in shared if each.name not in {a.name for a in own})):
            steps = [step.step_id for step in plan.workflow.steps]
            if action.step_id and action.step_id not in steps:
                raise SkillError(f"there is no step {action.step_id!r}.{did_you_mean(action.step_id, steps)}")
            if action.type == "goto" and bool(action.step_id) == bool(action.workflow_id):
                raise SkillError(f"the action {action.name} needs either a stepId or a workflowId.")
            leads_to = self._workflow(plan, action.workflow_id) if action.workflow_id else None
            reactions.append(Reaction(action, [compile_criterion(c) for c in action.criteria], leads_to))
        return reactions

    def _workflow(self, plan: Plan, name: str) -> Plan:
        if not (named := _IN_SOURCE.fullmatch(name)):
            return self.plan(plan.path, name)
        source = _source(plan, named[1])
        if "://" in source.url:
            raise SkillError(f"workflows from a URL are not supported. Save {source.url} beside this file.")
        return self.plan(plan.path.parent / source.url, named[2].removeprefix("workflows."))

    def _endpoint(self, plan: Plan, step: Step) -> Endpoint:
        source_name, wanted = _operation_named(plan, step)
        sources = [s for s in plan.document.source_descriptions if s.type != "arazzo"]
        sources = [_source(plan, source_name)] if source_name else sources
        for source in sources:
            if source.type not in ("", "openapi") and len(sources) == 1:
                raise SkillError(f"sources of type {source.type} are not supported.")
        apis = dict.fromkeys(api for source in sources for api in self._apis_for(plan, source))
        entries = [
            (api, n, entry) for api in apis for n, entry in enumerate(self._catalog.specs[api].entries())
        ]
        found = [(api, number) for api, number, entry in entries if wanted in (entry.id, entry.key)]
        if not found:
            names = (entry.key if step.operation_path else entry.id for *_, entry in entries)
            raise SkillError(f"the toolset has no operation {wanted!r}.{did_you_mean(wanted, names)}")
        if len(found) > 1:
            apis_named = ", ".join(dict.fromkeys(api for api, _ in found))
            raise SkillError(
                f"{wanted!r} names several operations, in {apis_named}. Name the source as its API."
            )
        try:
            return self._catalog.policies[found[0][0]].endpoint(found[0][1])
        except BrokenOperation as broken:
            raise SkillError(str(broken.problem)) from None

    def _apis_for(self, plan: Plan, source: Source) -> list[str]:
        names, settings = self._catalog.api_names, self._catalog.settings
        place = source.url if "://" in source.url else (plan.path.parent / source.url).resolve()
        return (
            [name for name in names if name.casefold() == source.name.casefold()]
            or [
                name
                for name in names
                if place in (settings.apis[name].spec, Path(settings.apis[name].spec).resolve())
            ]
            or names
        )


def _source(plan: Plan, name: str) -> Source:
    sources = {source.name: source for source in plan.document.source_descriptions}
    if name not in sources:
        raise SkillError(f"there is no source description {name!r}.{did_you_mean(name, sources)}")
    return sources[name]


def _operation_named(plan: Plan, step: Step) -> tuple[str, str]:
    """The source's name if there is one, and an operation id or `METHOD /path`."""
    if step.operation_path:
        found = _OPERATION_PATH.fullmatch(step.operation_path)
        if not found or len(steps := pointer_steps(found[2])) != 3:
            shape = "{$sourceDescriptions.NAME.url}#/paths/PATH/METHOD"
            raise SkillError(f"the operationPath {step.operation_path!r} names no operation. Write {shape}.")
        return found[1] or "", f"{steps[2].upper()} {steps[1]}"
    if named := _IN_SOURCE.fullmatch(step.operation_id):
        return named[1], named[2]
    # Early drafts wrote `source.operation`.
    first, _, rest = step.operation_id.partition(".")
    is_source = rest and any(source.name == first for source in plan.document.source_descriptions)
    return (first, rest) if is_source else ("", step.operation_id)


def _parameters(plan: Plan, step: Step, endpoint: Endpoint) -> dict[tuple[str, str], Json]:
    """The workflow's own go to each step that takes them."""
    given = {place: p.value for p in plan.workflow.parameters if (place := _declared(endpoint, p))}
    for parameter in step.parameters:
        if parameter.location not in ("", *LOCATIONS):
            raise SkillError(f"parameters in {parameter.location} are not supported.")
        if place := _declared(endpoint, parameter):
            given[place] = parameter.value
        elif not _is_ours(parameter):
            advice = did_you_mean(parameter.name, argument_names(endpoint))
            raise SkillError(
                f"{endpoint.entry.key} has no {parameter.location} parameter {parameter.name!r}.{advice}"
            )
    return {
        place: value for place, value in given.items() if place not in endpoint.hidden - endpoint.fixed.keys()
    }


def _declared(endpoint: Endpoint, given: Parameter) -> tuple[str, str] | None:
    for own in endpoint.operation.parameters:
        same = own.name == given.name or (own.location == "header" and own.name.lower() == given.name.lower())
        if same and given.location in ("", own.location):
            return own.location, own.name
    return None


def _is_ours(parameter: Parameter) -> bool:
    """As in OpenAPI, these headers are not parameters: the toolset's credentials and the spec decide them."""
    if parameter.location != "header" or parameter.name.lower() not in _SET_BY_TOOLCRIB:
        return False
    if any(expressions_in(parameter.value)):
        raise SkillError(f"setting {parameter.name} from a value is not supported: the toolset supplies it.")
    return True


def _check_shared_parameters(plan: Plan) -> None:
    endpoints = [move.target for move in plan.moves if isinstance(move.target, Endpoint)]
    for parameter in plan.workflow.parameters:
        if (
            parameter.location
            and not any(_declared(e, parameter) for e in endpoints)
            and not _is_ours(parameter)
        ):
            raise SkillError(
                f"no step's operation has the {parameter.location} parameter {parameter.name!r}."
            )


def _payload(step: Step, endpoint: Endpoint) -> Payload | None:
    if not step.request_body:
        return None
    if not endpoint.operation.body:
        raise SkillError(f"{endpoint.entry.key} takes no request body.")
    payload = compile_payload(step.request_body, endpoint.operation.body.content.media_type)
    for name in _fields_of(payload) or ():
        if not takes_any_field(endpoint) and name not in (fields := body_fields(endpoint)):
            raise SkillError(
                f"the body of {endpoint.entry.key} has no field {name!r}.{did_you_mean(name, fields)}"
            )
    return payload


def _fields_of(payload: Payload) -> list[str] | None:
    """None if only a run can tell."""
    if isinstance(payload.template, str | list):
        return None
    return [*(payload.template or ()), *(steps[0] for steps, _ in payload.replacements if steps)]


def _check_required(endpoint: Endpoint, given: dict[tuple[str, str], Json], payload: Payload | None) -> None:
    fields = _fields_of(payload) if payload else []
    missing = [p.name for p in endpoint.parameters if p.required and (p.location, p.name) not in given]
    if fields is not None:
        wanted = (
            name.removeprefix("body.") for name in required_inputs(endpoint) if name.startswith("body.")
        )
        missing += [name for name in wanted if name not in fields]
    if missing:
        raise SkillError(f"{endpoint.entry.key} requires {', '.join(missing)}, which the step does not give.")


def _check_uses(plan: Plan, uses: Iterable[Expression]) -> None:
    steps = {step.step_id: step for step in plan.workflow.steps}
    for used in uses:
        root, *names = used.names
        if root == "steps" and names[0] not in steps:
            raise SkillError(f"{used.text} names no step.{did_you_mean(names[0], steps)}")
        if root == "steps" and not _among(names[2:], outputs := steps[names[0]].outputs):
            raise SkillError(f"{used.text} names no output of that step.{did_you_mean(names[2], outputs)}")
        if (
            root == "inputs"
            and names
            and (inputs := plan.workflow.inputs.get("properties"))
            and not _among(names, inputs)
        ):
            raise SkillError(f"{used.text} names no input.{did_you_mean(names[0], inputs)}")


def _among(names: list[str], known: Iterable[str]) -> bool:
    return any(f"{'.'.join(names)}.".startswith(f"{name}.") for name in known)
