from collections.abc import Sequence
from pathlib import Path

import click
import msgspec

from toolcrib.cli.options import (
    FILE,
    OUTPUT,
    SENDING,
    json_option,
    open_engine,
    pause_collector,
    toolset_options,
)
from toolcrib.cli.output import note, pretty, print_json
from toolcrib.model.envelope import to_json
from toolcrib.model.settings import Settings
from toolcrib.model.types import Json, JsonObject
from toolcrib.system.files import write_atomically
from toolcrib.tools.definition import BYTES_PER_TOKEN
from toolcrib.tools.providers import FORMATS, definitions
from toolcrib.tools.providers.dialect import Keys
from toolcrib.tools.providers.format import Format
from toolcrib.tools.providers.schemas import needs_text
from toolcrib.tools.tool import Tool
from toolcrib.toolset.engine import MOST_TOOLS

_MOST_LISTED = 10


@click.command("export")
@click.option(
    "--format", type=click.Choice(list(FORMATS)), default="mcp", show_default=True, help="Whose tools."
)
@click.option("--strict", is_flag=True, help="Make the model keep to the schemas, where the provider can.")
@click.option("-o", "--output", type=OUTPUT, help="Write the tools to this file, not to standard output.")
@click.option("--locations", type=OUTPUT, help="Also write where each argument goes in the request.")
@click.option(
    "--check", type=FILE, help="Write nothing; fail if this export, or --locations, is out of date."
)
@json_option
@toolset_options(without=[name for name in SENDING if name != "base_url"])
def command(
    settings: Settings,
    format: str,
    strict: bool,
    output: Path | None,
    locations: Path | None,
    check: Path | None,
    as_json: bool,
) -> None:
    """Print a provider's `tools` value as JSON. The default mode is tools.

    \b
    Example:
      toolcrib export shop.yaml --format anthropic --tag orders -o tools.json
      toolcrib export shop.yaml --format anthropic --tag orders --check tools.json
    """
    if check and output:
        raise click.UsageError("--check writes nothing, so it cannot go with --output.")
    provider = FORMATS[format]
    provider.dialect(strict)
    pause_collector()
    engine = open_engine(settings)
    asked = click.get_current_context().params["mode"]
    mode = "tools" if settings.mode == "auto" and not asked else engine.mode
    offered = engine.definitions(mode)
    exported = definitions(offered, format, strict=strict)
    files: dict[Path, Json] = {path: exported for path in (check, output) if path}
    if locations:
        files[locations] = _locations(engine.tools(), provider, strict)

    if check:
        _check(files, as_json)
        return
    for path, value in files.items():
        write_atomically(path, f"{pretty(value)}\n".encode())
    if not output:
        print_json(exported)
    note(_cost(len(offered), len(to_json(exported)), mode))


def _cost(count: int, size: int, mode: str) -> str:
    cost = f"{count:,} tools in {mode} mode: about {size // BYTES_PER_TOKEN:,} tokens in every request."
    if count <= MOST_TOOLS + 1:  # the extra one continues results
        return cost
    return (
        f"{cost} Models choose badly among so many."
        " Narrow them with --tag, --allow or --deny, or use --mode catalog, which is always three tools."
    )


def _locations(tools: Sequence[Tool], provider: Format, strict: bool) -> JsonObject:
    dialect, table = provider.dialect(strict), {}
    for tool in tools:
        keys, arguments = Keys(tool.input_schema, dialect, root=True), {}
        for argument in tool.table:
            schema = tool.input_schema["properties"].get(argument.name)
            as_text = strict and schema is not None and needs_text(schema, dialect, 2)
            arguments[(keys.text if as_text else keys.plain).get(argument.name, argument.name)] = {
                "location": argument.location,
                "wire_name": argument.wire_name,
                "encoding": argument.encoding,
                **({"within": list(argument.within)} if argument.within else {}),
                **({"json_text": True} if as_text else {}),
            }
        endpoint = tool.endpoint
        table[provider.rename(tool.name)] = {
            "api": endpoint.api_name,
            "method": endpoint.method,
            "path": endpoint.entry.path,
            "writes": endpoint.writes,
            "x-agent-requires-approval": endpoint.needs_approval,
            "arguments": arguments,
        }
    return {"version": 1, "tools": table}


def _check(files: dict[Path, Json], as_json: bool) -> None:
    from toolcrib.sources.text import load_data

    stale: dict[str, dict[str, list[str]]] = {}
    for path, value in files.items():
        saved = load_data(path.read_bytes(), str(path))
        if _canonical(saved) != _canonical(value):
            stale[str(path)] = _changes(_by_name(saved), _by_name(value))
    if as_json:
        print_json({"ok": not stale, "out_of_date": stale})
    for name, changes in stale.items():
        note(f"{name} is out of date. Export it again with the same options.")
        for kind, names in changes.items():
            rest = f", and {len(names) - _MOST_LISTED} more" if len(names) > _MOST_LISTED else ""
            note(f"  {kind}: {', '.join(names[:_MOST_LISTED])}{rest}")
    if stale:
        raise click.exceptions.Exit(1)
    note(f"Up to date: {', '.join(map(str, files))}")


def _canonical(value: Json) -> bytes:
    """A formatter may change a file's spacing and the order of its keys."""
    return msgspec.json.encode(value, order="sorted")


def _by_name(value: Json) -> dict[str, bytes]:
    """The tools in an export of any format, or in a table of locations."""
    if isinstance(value, list):
        return {name: tool for item in value for name, tool in _by_name(item).items()}
    if not isinstance(value, dict):
        return {}
    if isinstance(tools := value.get("tools"), dict):
        return {name: _canonical(tool) for name, tool in tools.items()}
    return {str(value["name"]): _canonical(value)} if "name" in value else _by_name(list(value.values()))


def _changes(old: dict[str, bytes], new: dict[str, bytes]) -> dict[str, list[str]]:
    changes = {
        "added": [name for name in new if name not in old],
        "removed": [name for name in old if name not in new],
        "changed": [name for name in new if name in old and old[name] != new[name]],
    }
    return {kind: names for kind, names in changes.items() if names}
