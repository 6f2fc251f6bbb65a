"""The option and the environment with which `serve` and `worker` gate GitHub pull requests."""

import argparse
import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ave_adapters.github.secret import secret_in

if TYPE_CHECKING:
    from ave_adapters.github.setup import Setup
    from ave_web.server import Extension


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "Needs AVE_GITHUB_WEBHOOK_SECRET, and an App's key or a token. docs/github.md has the steps."
    add = parser.add_argument_group("GitHub", about).add_argument
    add(
        "--fleet",
        type=Path,
        metavar="FILE",
        help="apply this fleet file, and gate the repositories in its `github` block",
    )


def setup_of(args: argparse.Namespace) -> "Setup | None":
    """Raises `AveError` for a fleet file or an environment that cannot work."""
    if getattr(args, "fleet", None) is None:
        return None
    from ave_adapters.github.setup import load_setup

    return load_setup(args.fleet, os.environ)


def extension(args: argparse.Namespace) -> "Extension":
    from ave_web import github

    setup = setup_of(args)
    if setup is not None and setup.credentials is None:
        print("With no GitHub credentials, AVE sees no files and cannot recover a lost delivery.", file=sys.stderr)
    return partial(github.extension, setup, secret_in(os.environ), args.data_dir)
