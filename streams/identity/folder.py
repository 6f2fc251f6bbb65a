"""The `access` folder of a data directory: the owner's token, and one file for each issued credential.

A credential's file is named by its token's hash. Each request opens that one file, so a server has nothing to
reload, commands need no lock, and deleting the file revokes the token at once.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from ave_core.errors import AveError
from ave_core.library.files import sync_folder, write_private
from streams.identity.credentials import TOKEN_PATTERN, Credential, decode, new_token

_OWNER_ONLY = 0o700


class AccessFolder:
    def __init__(self, data_dir: Path) -> None:
        self.path = data_dir / "access"
        self.token_file = self.path / "token"

    def create(self) -> None:
        """Also takes back any permission that a copy or a restore has added."""
        self.path.mkdir(_OWNER_ONLY, parents=True, exist_ok=True)
        self.path.chmod(_OWNER_ONLY)

    def owner_token(self) -> str | None:
        try:
            token = self.token_file.read_bytes().strip().decode(errors="replace")
        except FileNotFoundError:
            return None
        if not re.fullmatch(TOKEN_PATTERN, token):
            raise AveError(f"{self.token_file} does not hold a token; `ave token rotate` writes a new one")
        return token

    def make_owner_token(self) -> bool:
        """Says whether it made one. Of several processes that start together, one does."""
        self.create()
        with suppress(FileExistsError):
            if self.owner_token() is None:
                self.write(self.token_file, f"{new_token()}\n".encode(), os.link)
                return True
        return False

    def replace_owner_token(self) -> None:
        self.write(self.token_file, f"{new_token()}\n".encode())

    def find(self, token_hash: str) -> Credential | None:
        return self._read(self._file(token_hash))

    def credentials(self) -> list[Credential]:
        with suppress(FileNotFoundError):
            found = (self._read(path) for path in self.path.iterdir() if path.suffix == ".credential")
            return [credential for credential in found if credential]
        return []

    def add(self, credential: Credential) -> list[str]:
        self.write(self._file(credential.token_hash), msgspec.json.encode(credential))
        return []

    def revoke(self, credential: Credential) -> list[str]:
        self._file(credential.token_hash).unlink(missing_ok=True)
        sync_folder(self.path)  # A revoked token must not come back after a power cut.
        return []

    def write(self, path: Path, content: bytes, place: Callable[[str, Path], None] = os.replace) -> None:
        self.create()
        write_private(path, content, place)

    def _file(self, token_hash: str | None) -> Path:
        return self.path / f"{token_hash}.credential"

    def _read(self, path: Path) -> Credential | None:
        try:
            return decode(path.read_bytes(), path)
        except FileNotFoundError:
            return None
