"""What one tool for each operation costs: CPU time, memory, and where the bytes of `tools/list` go.

python benchmarks/tools.py SPEC...
"""

import resource
import sys
import time
from collections import Counter

from toolcrib import Toolset
from toolcrib.model.types import to_json


def count_schema(schema, level, sizes):
    """Adds up what each keyword takes, apart from the schemas within it."""
    for keyword, value in schema.items():
        if keyword == "properties":
            inner, kind = list(value.values()), "names of arguments and fields"
        elif keyword in ("anyOf", "items", "additionalProperties") and not isinstance(value, bool):
            inner, kind = value if keyword == "anyOf" else [value], "nesting"
        elif keyword == "description":
            inner, kind = [], "descriptions of arguments" if level == 1 else "notes within arguments"
        else:
            inner, kind = [], keyword if keyword in ("type", "enum", "required", "default") else "limits"
        sizes[kind] += len(to_json({keyword: value})) - 1 - sum(len(to_json(one)) - 1 for one in inner)
        for one in inner:
            count_schema(one, level + 1, sizes)


def main():
    for spec in sys.argv[1:]:
        toolset = Toolset.load(spec, mode="tools")
        began = time.process_time()
        tools = toolset.definitions("mcp")
        seconds, peak = time.process_time() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        print(f"{spec}: {len(tools):,} tools, {len(to_json(tools)):,} bytes, {seconds:.2f} s CPU")
        print(f"{peak:12,} MB at the peak so far")
        sizes = Counter()
        for tool in tools:
            count_schema(tool.pop("inputSchema"), 0, sizes)
            sizes.update({f"the tool's {key}": len(to_json({key: tool[key]})) - 1 for key in tool})
        for kind, size in sizes.most_common():
            print(f"{size:12,} {kind}")


if __name__ == "__main__":
    main()
