"""The `--plot` option."""

from pathlib import Path

from ave_core.errors import AveError

_ENDINGS = (".png", ".svg", ".pdf")


def check_path(path: Path | None) -> None:
    """Before the work, so that a slip in the name does not waste it."""
    if path and path.suffix.lower() not in _ENDINGS:
        raise AveError(f"--plot needs a file name that ends in {', '.join(_ENDINGS)}")
    if path and not path.parent.is_dir():
        raise AveError(f"--plot: there is no folder {path.parent}")
