"""Keeps a call's values from leading it past the toolset's policy."""

import itertools
import re
from collections.abc import Iterator
from urllib.parse import parse_qsl, unquote

from msgspec import UNSET, structs

from toolcrib.catalog.catalog import Catalog, not_offered
from toolcrib.catalog.routes import Match, segments_of, spelt_exactly, split_suffix
from toolcrib.model.endpoint import Endpoint
from toolcrib.model.errors import CallError
from toolcrib.model.operation import PLACEHOLDER, Inputs
from toolcrib.model.types import Json, as_text
from toolcrib.tools.paths import fill_path

_ORDINARY = re.compile(r"[\w/-]*", re.ASCII)
_ONE_SEGMENT = re.compile(r"[\w-][\w .,:@+=~-]*")  # however often it is decoded, cut or trimmed
_FORMAT_SUFFIX = re.compile(r"\.(json|xml|html?|ya?ml|csv|txt)$", re.IGNORECASE)


def with_fixed(endpoint: Endpoint, inputs: Inputs) -> Inputs:
    """The inputs with the toolset's fixed values put in. Any other value for one of them is refused."""
    for values in (inputs.path, inputs.query, inputs.header, inputs.cookie, inputs.body):
        for name, value in values.items() if isinstance(values, dict) else ():
            check_fixed(endpoint, name, value)
    for name, value in _spread_fields(endpoint, inputs):
        check_fixed(endpoint, name, value)
    for (location, name), value in endpoint.fixed.items():
        given = {} if getattr(inputs, location) is UNSET else getattr(inputs, location)
        if not isinstance(given, dict):
            raise CallError(
                "validation_error", "The body must be an object.", "Send its fields as a JSON object."
            )
        inputs = structs.replace(inputs, **{location: {**given, name: value}})
    return inputs


def _spread_fields(endpoint: Endpoint, inputs: Inputs) -> Iterator[tuple[str, Json]]:
    """What is given inside one argument, but is sent under a name of its own."""
    operation, spread = endpoint.operation, []
    for parameter in operation.parameters:
        if parameter.location in ("query", "cookie"):
            value = inputs.at(parameter.location).get(parameter.name)
            if parameter.style == "querystring":
                spread.append(parse_qsl(value, keep_blank_values=True) if isinstance(value, str) else value)
            elif parameter.explode and parameter.style != "deepObject" and not parameter.media_type:
                spread.append(value)
    if operation.body and isinstance(inputs.body, dict):
        for name, encoding in operation.body.content.encoding.items():
            if encoding.style != "deepObject" and (
                encoding.style or encoding.explode or encoding.allow_reserved
            ):
                spread.append(inputs.body.get(name))
    for value in spread:
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, tuple):
                yield item
            elif isinstance(item, dict):
                yield from item.items()


def check_fixed(endpoint: Endpoint, name: str, value: Json) -> None:
    # Many servers ignore the case of a name, and read `owner[]` as `owner`.
    plain = name.partition("[")[0].casefold()
    for own, fixed in endpoint.settings.fixed.items():
        if own.casefold() in (plain, name.casefold()) and as_text(value) != as_text(fixed):
            raise CallError(
                "not_allowed",
                f"This toolset fixes {own} to {as_text(fixed)!r}.",
                "Use that value. Only the user can change it.",
            )


def check_path(catalog: Catalog, endpoint: Endpoint, inputs: Inputs) -> None:
    """Refuse path values that a server could read as the path of another operation.

    Servers differ in whether they decode `%2F`, fold case or drop `;parameters`, so each reading is tried.
    """
    routes = catalog.routes(endpoint.api_name)
    # A server answers HEAD with its GET handler.
    methods = (endpoint.method, "GET") if endpoint.method == "HEAD" else (endpoint.method,)
    if (
        (plain := endpoint.derive(_plain_template))
        and all(map(_stays_one_segment, inputs.path.values()))
        and routes.rival_methods(plain).isdisjoint(methods)
    ):
        return
    template = split_suffix(endpoint.entry.path)[0]
    path = fill_path(template, endpoint.operation.parameters, inputs.path)
    readings = [segments_of(path)]
    if not _ORDINARY.fullmatch(path):
        readings += _lenient_readings(path)
    for method in methods:
        for segments in readings:
            fitting = routes.matches(segments) or routes.matches(segments, spanning=True)
            same_method = [match for match in fitting if match.route.method == method]
            own = next((match.rank for match in fitting if match.route.number == endpoint.number), None)
            for rival in same_method:
                if own is not None and rival.rank >= own:
                    break
                _check_rival(
                    catalog, endpoint, rival, segments is readings[0] and spelt_exactly(rival, segments)
                )
                if own is None:
                    break


def _plain_template(endpoint: Endpoint) -> tuple[str, ...]:
    """Its segments, if each is a simple placeholder or a word that every server reads alike."""
    segments = segments_of(split_suffix(endpoint.entry.path)[0])
    in_path = [p for p in endpoint.operation.parameters if p.location == "path"]
    is_plain = all(p.style == "simple" and not p.media_type for p in in_path) and all(
        segment and (_ORDINARY.fullmatch(segment) or PLACEHOLDER.fullmatch(segment)) for segment in segments
    )
    return tuple(segments) if is_plain else ()


def _stays_one_segment(value: Json) -> bool:
    return type(value) is int or (type(value) is str and bool(_ONE_SEGMENT.fullmatch(value)))


def _check_rival(catalog: Catalog, endpoint: Endpoint, rival: Match, certain: bool) -> None:
    if not catalog.offers(endpoint.api_name, rival.route.number):
        raise not_offered()
    other = catalog.endpoint(endpoint.api_name, rival.route.number)
    for name, value in rival.values.items():
        check_fixed(other, name, unquote(value))
    stricter = other.needs_approval > endpoint.needs_approval or other.writes > endpoint.writes
    if stricter or other.fixed.keys() - endpoint.fixed.keys() or (certain and endpoint.writes):
        raise CallError(
            "invalid_id",
            f"With these values the path is that of another operation, {other.method} {other.path}.",
            "Call that operation if you mean it. Otherwise check the path's values.",
        )


def check_redirect(catalog: Catalog, endpoint: Endpoint, method: str, target: str) -> None:
    """Refuse to be led to an operation that the caller could not have called as freely."""
    path, _, query = target.partition("?")
    fitting = catalog.routes(endpoint.api_name).matches(segments_of(path))
    rivals = [match for match in fitting if match.route.method == method]
    # Twins share a path, and tell apart only by a suffix.
    match = next((m for m in rivals if m.route.number == endpoint.number and m.rank == rivals[0].rank), None)
    if not (match := match or next(iter(rivals), None)):
        return
    number = match.route.number
    given = [*((name, unquote(value)) for name, value in match.values.items()), *parse_qsl(query)]
    fixed = endpoint.settings.fixed
    if not catalog.offers(endpoint.api_name, number):
        where = "an operation that this toolset does not allow"
    elif number != endpoint.number and catalog.endpoint(endpoint.api_name, number).needs_approval:
        where = "another operation, which needs approval"
    elif moved := [
        name
        for name, value in given  # a server may correct a value's case
        if isinstance(fixed.get(name), str | int) and value.casefold() != as_text(fixed[name]).casefold()
    ]:
        where = f"another {moved[0]} than the one that this toolset fixes"
    else:
        return
    raise CallError("not_allowed", f"The API redirected to {where}.", "It was not followed. Tell the user.")


def _lenient_readings(path: str) -> list[list[str]]:
    """Each proxy on the way may decode the path once more."""
    readings: dict[tuple[str, ...], None] = {}
    for decoded in dict.fromkeys(
        [path, unquote(path), unquote(unquote(path)), unquote(unquote(unquote(path)))]
    ):
        for cut, separator in itertools.product({decoded, re.split(r"[?#]", decoded)[0]}, ("/", r"[/\\]")):
            parts = re.split(separator, cut)
            bare = [re.split(r"[;\x00]", part)[0] for part in parts]
            trimmed = [part.strip() for part in bare]
            if ".." in trimmed:
                message = "A path value may not hold `..` as a segment."
                raise CallError("invalid_id", message, "Give the value in full.")
            for spelling in (parts, bare, trimmed):
                kept = [part for part in spelling if part not in ("", ".")]
                without_format = [
                    *kept[:-1],
                    *(_FORMAT_SUFFIX.sub("", last).rstrip(".") for last in kept[-1:]),
                ]
                readings[tuple(kept)] = readings[tuple(without_format)] = None
    return [list(reading) for reading in readings]
