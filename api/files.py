"""Writing files so that a failure or an interruption leaves what was there.

Every file is first written in full beside its destination, and then renamed into place. A symbolic
link is followed, and a file that is replaced keeps its permissions and, where allowed, its owner.
"""

from __future__ import annotations

import os
import signal
import stat
import tempfile
import threading
from collections.abc import Generator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..dialects.diagnostics import SortirError


@dataclass(frozen=True)
class _Replacement:
    target: Path
    new: Path
    """Where the content waits, on the target's file system."""
    old: Path
    """Where the target's last version waits until all new files are in place."""


def write_file(path: Path, content: str | bytes) -> None:
    write_files({path: content})


def write_files(files: Mapping[Path, str | bytes]) -> None:
    """No file is replaced before all have been written in full."""
    with ExitStack() as cleanup:
        staged: dict[Path, _Replacement] = {}
        for path, content in files.items():
            with _reported(path):
                staged[path] = _stage(path, content, cleanup)
        for path, each in staged.items():
            with _reported(path):
                os.replace(each.new, each.target)


def write_folder(folder: Path, files: Mapping[str, str]) -> list[Path]:
    """Add all of `files` to `folder`, or none. The folder is made if need be; its other files stay.

    Even a process that is killed never leaves old and new files side by side: all old files go
    before a new one comes. The first of `files` goes first and comes last, so the set is whole
    whenever that one is there.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise SortirError(f"cannot make this folder: {error.strerror}", str(folder)) from None
    with _signals_deferred(), ExitStack() as cleanup:
        staged: dict[Path, _Replacement] = {}
        for name, content in files.items():
            with _reported(folder / name):
                each = _stage(folder / name, content, cleanup)
            if staged.setdefault(each.target, each) is not each:
                cause = f"it links to {each.target}, which is written too"
                raise SortirError(f"cannot write here: {cause}", str(folder / name))
        with _reported(folder):
            _exchange(list(staged.values()))
    return [folder / name for name in files]


def _stage(path: Path, content: str | bytes, cleanup: ExitStack) -> _Replacement:
    try:
        before = path.stat()
    except FileNotFoundError:
        before = None
    if before and not stat.S_ISREG(before.st_mode):
        raise SortirError("cannot write here: it is not a regular file", str(path))
    target = path.resolve()
    staging = tempfile.TemporaryDirectory(prefix=".sortir-", dir=target.parent)
    folder = Path(cleanup.enter_context(staging))
    staged = _Replacement(target, folder / "new", folder / target.with_suffix(".old").name)
    staged.new.write_bytes(content.encode() if isinstance(content, str) else content)
    if before:
        # Only root may give a file away, but its owner may keep it in one of their groups.
        for owner in ((-1, before.st_gid), (before.st_uid, -1)):
            with suppress(OSError):
                os.chown(staged.new, *owner)
        staged.new.chmod(stat.S_IMODE(before.st_mode))
    return staged


def _exchange(staged: list[_Replacement]) -> None:
    moves = [(each.target, each.old) for each in staged if each.target.exists()]
    moves += [(each.new, each.target) for each in reversed(staged)]
    begun: list[tuple[Path, Path]] = []
    try:
        for move in moves:
            begun.append(move)
            os.replace(*move)
    except BaseException:
        for source, destination in reversed(begun):
            if not source.exists():
                os.rename(destination, source)
        raise


@contextmanager
def _signals_deferred() -> Generator[None]:
    """A request to stop takes effect after the block. Only the main thread can arrange that."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
        for number in received:
            signal.raise_signal(number)


@contextmanager
def _reported(path: Path) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise SortirError(f"cannot write here: {error.strerror}", str(path)) from None
