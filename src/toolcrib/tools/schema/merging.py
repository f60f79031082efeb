"""Following `$ref` and merging `allOf`, for one level of a schema."""

from collections.abc import Iterator
from operator import indexOf

from toolcrib.model.components import Resolve
from toolcrib.model.types import Json, Schema, declared_types

UNIONS = ("oneOf", "anyOf")
_MERGED = frozenset({"$ref", "allOf", "if", "dependentSchemas"})
_LOWER_BOUNDS = {"minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties"}
_UPPER_BOUNDS = {"maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties"}


def merged(schema: Schema | bool, resolve: Resolve) -> Schema:
    """`schema` with no `$ref` or `allOf` at its top. What lies below is left as it is."""
    if isinstance(schema, dict) and _MERGED.isdisjoint(schema):
        return schema
    whole: Schema = {}
    for part in _parts(schema, resolve, (), set()):
        if "if" in part:  # the last condition is checked, and never with another's consequences
            whole = {key: value for key, value in whole.items() if key not in ("then", "else")}
        for keyword, value in part.items():
            if keyword not in ("$ref", "allOf"):
                whole[keyword] = _both(keyword, whole[keyword], value) if keyword in whole else value
    return whole


def reference_of(schema: Schema | bool) -> str:
    """The named schema that `schema` is or builds on, or nothing."""
    while isinstance(schema, dict):
        if "$ref" in schema:
            return str(schema["$ref"])
        schema = schema["allOf"][0] if schema.get("allOf") else False
    return ""


def _parts(schema: Schema | bool, resolve: Resolve, via: tuple[str, ...], seen: set[str]) -> Iterator[Schema]:
    """The most general part comes first, so that the most specific has the last word."""
    if isinstance(schema, bool):
        yield {} if schema else {"not": {}}
        return
    if ("if" in schema or "dependentSchemas" in schema) and (
        fields := _conditional_fields(schema, resolve, seen)
    ):
        yield {"properties": fields}
    if (reference := schema.get("$ref")) and reference not in seen:
        seen.add(reference)
        yield from _parts(resolve(reference), resolve, (*via, reference), seen)
    for part in schema.get("allOf", ()):
        yield from _parts(part, resolve, via, seen)
    yield from _as_inherited(schema, via[:-1]) if len(via) > 1 else (schema,)


def _conditional_fields(schema: Schema, resolve: Resolve, seen: set[str]) -> dict[str, Schema]:
    """Fields that only a condition brings. They can always be given; the condition says what they hold."""
    branches = (schema.get("then", {}), schema.get("else", {}), *schema.get("dependentSchemas", {}).values())
    fields: dict[str, Schema] = {}
    for part in _parts({"allOf": branches}, resolve, (), set(seen)):
        fields = {name: {} for name in part.get("required", ())} | fields
        for name, field in part.get("properties", {}).items():
            described = isinstance(field, dict) and "description" in field
            fields[name] = {"description": field["description"]} if described else fields.get(name, {})
    return fields


def _as_inherited(parent: Schema, heirs: tuple[str, ...]) -> Iterator[Schema]:
    """A subtype inherits its parent's fields, but not the parent's choice among subtypes."""
    discriminator = parent.get("discriminator", {})
    mapping = discriminator.get("mapping", {})  # it may list thousands
    mapped = next((heir for heir in heirs if heir in mapping.values()), None)
    choices = [key for key in UNIONS if any(reference_of(branch) in heirs for branch in parent.get(key, ()))]
    if not mapped and not choices:
        yield parent
        return
    yield {key: value for key, value in parent.items() if key not in ("discriminator", *choices)}
    if mapped:
        tag = list(mapping)[indexOf(mapping.values(), mapped)]
        yield {"properties": {discriminator["propertyName"]: {"examples": [tag]}}}


def _both(keyword: str, first: Json, second: Json) -> Json:
    """What two parts demand together. Where they contradict each other, the later one was meant."""
    if first is second:
        return first
    if keyword in ("properties", "patternProperties"):
        twice = {name: _both("items", first[name], second[name]) for name in first.keys() & second.keys()}
        return {**first, **second, **twice}
    if keyword in ("items", "additionalProperties", "propertyNames"):
        if first is False or second is False:
            return False
        return first if second is True else second if first is True else {"allOf": [first, second]}
    if keyword == "required":
        return list(dict.fromkeys([*first, *second]))
    if keyword == "type":
        return _common_types(declared_types({"type": first}), declared_types({"type": second})) or second
    if keyword == "enum":
        return [value for value in second if value in first] or second
    if keyword in UNIONS:
        return [{"allOf": [branch, {keyword: second}]} for branch in first]
    if keyword in _LOWER_BOUNDS:
        return max(first, second)
    if keyword in _UPPER_BOUNDS:
        return min(first, second)
    return second


def _common_types(first: tuple[str, ...], second: tuple[str, ...]) -> str | list[str]:
    common = [kind for kind in second if kind in first]
    if "number" not in common and all({"integer", "number"} & set(kinds) for kinds in (first, second)):
        common = list(dict.fromkeys(["integer", *common]))
    return common[0] if len(common) == 1 else common
