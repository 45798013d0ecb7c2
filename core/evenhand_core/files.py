"""Writes that happen whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from evenhand_core.errors import InputError


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `path` if the block succeeds."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{path.name}.", dir=path.parent))
    try:
        yield scratch / path.name
        (scratch / path.name).replace(path)
    finally:
        shutil.rmtree(scratch)


def write_file(path: Path, content: bytes, mode: int = 0o666) -> None:
    with staged(path) as draft:
        _write_durably(draft, content, mode)


def write_folder(path: Path, files: Mapping[str, bytes]) -> None:
    """Create `path` with `files`, whose names are relative and may hold slashes."""
    require_free(path)
    with staged(path) as draft:
        for name, content in files.items():
            target = (draft / name).resolve()
            if not target.is_relative_to(draft):
                raise InputError(f"The file name {name!r} points outside {path}.")
            target.parent.mkdir(parents=True, exist_ok=True)
            _write_durably(target, content, 0o666)


def require_free(path: Path) -> None:
    """Refuse a path that holds anything. An empty folder is free."""
    if path.exists() and not (path.is_dir() and not any(path.iterdir())):
        raise InputError(
            f"{path} already exists, and nothing was changed. Choose another --out, or remove it."
        )


def state_home() -> Path:
    """The user's private folder for the keys, journals and ledgers of local commands."""
    home = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "evenhand"
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    return home


def _write_durably(path: Path, content: bytes, mode: int) -> None:
    path.touch(mode)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
