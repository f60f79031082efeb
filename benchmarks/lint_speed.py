"""CPU time of `toolcrib lint` on a cold cache, beside that of compiling the same spec with its index.

    python benchmarks/lint_speed.py SPEC [--runs 5]

Each is a whole process. Lint's time includes its own compile, and the line of every finding.
"""

import argparse
import statistics
import tempfile

from measuring import COMPILE, run_python


def cold_cpu_seconds(arguments: list[str]) -> float:
    with tempfile.TemporaryDirectory() as cache:
        done, seconds = run_python(arguments, cache)
    done.check_returncode()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    commands = {
        "compile": ["-c", COMPILE, options.spec],
        "lint": ["-m", "toolcrib", "lint", options.spec, "--json", "--fail-on", "never"],
    }
    runs = [
        {name: cold_cpu_seconds(command) for name, command in commands.items()} for _ in range(options.runs)
    ]
    medians = {name: statistics.median(run[name] for run in runs) for name in commands}
    for name, seconds in medians.items():
        print(f"{name:8}{seconds:.2f} s")
    print(f"ratio   {medians['lint'] / medians['compile']:.1f}")


if __name__ == "__main__":
    main()
