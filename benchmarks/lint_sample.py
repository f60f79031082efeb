"""Draw a sample of each lint rule's findings, with enough of the spec to judge them by.

    python benchmarks/lint_sample.py SPEC... [--rule NAME] [--size 20] [--seed 0]

The draw goes round the specs, so that one large spec cannot fill a rule's sample.
"""

import argparse
import random
from collections import defaultdict
from itertools import chain, islice, zip_longest
from pathlib import Path

from toolcrib import Toolset
from toolcrib.model.errors import ToolcribError
from toolcrib.model.pointers import pointer_names
from toolcrib.quality.lint import Finding, choose_rules, lint


def excerpt(finding: Finding, documents: dict, width: int) -> str:
    """The operation, parameter or schema that the finding is in."""
    part = documents.get(finding.file)
    for segment in pointer_names(finding.pointer):
        try:
            inner = part[int(segment)] if isinstance(part, list) else part[segment]
        except (LookupError, TypeError, ValueError):
            break
        if not isinstance(inner, dict | list) or segment == "example":
            break
        part = inner
    if isinstance(part, dict) and "responses" in part:
        inputs = [p.get("name") or p.get("$ref", "").rpartition("/")[2] for p in part.get("parameters", ())]
        part = [inputs, part.get("summary"), part.get("description")]
    return str(part)[:width]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", nargs="+")
    parser.add_argument("--rule", default="*")
    parser.add_argument("--size", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--width", type=int, default=260)
    options = parser.parse_args()
    draw, rules = random.Random(options.seed), choose_rules(only=[options.rule])
    samples, totals = defaultdict(list), defaultdict(int)
    for spec in draw.sample(options.specs, len(options.specs)):
        try:
            engine = Toolset.load(f"api={spec}").engine
        except ToolcribError as error:
            print(f"unreadable: {error}")
            continue
        findings, documents = lint(engine, rules).findings, engine.catalog.specs["api"].documents()
        for rule in rules:
            own = [finding for finding in findings if finding.rule == rule.name]
            totals[rule.name] += len(own)
            samples[rule.name].append(
                [
                    f"{Path(spec).stem[:16]} {' '.join(f.operations[:1])[:70]}: {f.message}\n"
                    f"      {excerpt(f, documents, options.width)}"
                    for f in draw.sample(own, min(len(own), options.size))
                ]
            )
    for rule in rules:
        print(f"\n## {rule.name}: {totals[rule.name]} in {sum(map(bool, samples[rule.name]))} specs")
        in_turn = filter(None, chain.from_iterable(zip_longest(*samples[rule.name])))
        for number, text in enumerate(islice(in_turn, options.size), 1):
            print(f"{number}. {text}")


if __name__ == "__main__":
    main()
