"""Runs the speed benchmarks, each beside its peers and in a process of its own.

    python -m benchmarks [PART ...] [--quick]

All of them take over half an hour. The peers are installed by uv, apart from the project's environment. The Kafka
parts need Java and Maven, and `page` needs Chromium. docs/performance.md has the method and the figures.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

WITH_BANDITS = (
    "uv",
    "run",
    "-q",
    "--no-project",
    "--python",
    sys.executable,
    "--with",
    "vowpalwabbit,mabwiser",
    "python",
)

# The module with its arguments, and what `--quick` adds.
PARTS = {
    "engine": ("engine", "--inputs 5000"),
    "routing": ("routing", "--rounds 1000"),
    "scaling": ("scaling", "--inputs 2000"),
    "journal": ("journal", "--inputs 20000"),
    "parallel_replay": ("parallel_replay", "--inputs 20000"),
    "memory": ("memory", "--inputs 100000"),
    "stalls": ("embedded stalls", ""),
    "restart": ("embedded restart", "--inputs 20000 200000"),
    "commands": ("commands", ""),
    "ingest": ("web ingest", ""),
    "page": ("web page --inputs 200000", "--inputs 20000"),
    "recorded": ("recorded", ""),
    "cohorts": ("cohorts speed --shapes loose tight impossible sprawling --peers 8 512 --seeds 20", "--seeds 2"),
    "kafka": ("kafka.run", "--scale 0.1"),
    "kafka_growth": ("kafka.growth", "--inputs 40000 --folded 10000"),
    "kafka_commands": ("kafka_commands", "--inputs 20000"),
}


def main():
    # An installed copy starts from bytecode.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--quick", action="store_true", help="use small inputs, to check that everything runs")
    args = parser.parse_args()
    if unknown := [name for name in args.parts if name not in PARTS]:
        parser.error(f"no such part: {', '.join(unknown)}")
    failed = []
    for name in args.parts or PARTS:
        words, quick = PARTS[name]
        python = WITH_BANDITS if name == "routing" else (sys.executable,)
        print(f"\n== {name} (load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores)", flush=True)
        command = [*python, "-m", *f"benchmarks.{words} {quick * args.quick}".split()]
        if subprocess.run(command, cwd=Path(__file__).parents[1], check=False).returncode:
            failed.append(name)
    return f"failed: {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
