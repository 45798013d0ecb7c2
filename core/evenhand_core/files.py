"""Writes that happen whole or not at all, and what to say when they cannot."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from evenhand_core.errors import InputError, StorageError


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Turn the system's errors in the block into a `StorageError` that names `folder`."""
    try:
        yield
    except OSError as error:
        raise StorageError(f"Cannot write in {folder.absolute()}: {error.strerror}.") from None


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


def require_free(path: Path, *, is_file: bool = False) -> None:
    """Refuse a path that holds anything, or cannot be written. An empty folder is free for a folder."""
    try:
        if path.exists() and (is_file or not path.is_dir() or any(path.iterdir())):
            raise InputError(
                f"{path} already exists, and nothing was changed. Choose another path, or remove it."
            )
        if path.is_mount():
            raise InputError(
                f"{path} is a mounted folder, which cannot be replaced. Name a new one inside it."
            )
        target = path.resolve()
        nearest = next(folder for folder in target.parents if folder.exists())
        with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=nearest) as trial:
            (trial / target.relative_to(nearest)).mkdir(parents=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None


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
