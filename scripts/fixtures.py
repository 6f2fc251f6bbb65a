"""What the scripts that store a release's fixtures share."""

import argparse
from pathlib import Path


def refuse_to_overwrite(target: Path, description: str | None) -> None:
    """Reads the command line, and exits if the fixture exists and `--replace` was not given."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--replace", action="store_true", help="only for a version that has not been released")
    if not parser.parse_args().replace and target.exists():
        parser.error(f"{target.name} exists; raise ENGINE_VERSION, or pass --replace if it was never released")
