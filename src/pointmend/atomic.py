"""Files that appear whole or not at all."""

import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pointmend.errors import PointmendError


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden path with the suffix of `path`, and move it into place if the block succeeds.

    As with an ordinary write, a symbolic link is followed, and a file that is replaced keeps its permissions.
    """
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{uuid.uuid4().hex}.part{Path(path).suffix}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        old = target.stat() if os.path.lexists(target) else None
        if old and not stat.S_ISREG(old.st_mode):
            raise PointmendError(f"{path}: cannot be written: it is a folder, a device or a pipe")
        try:
            if old:
                draft.touch(0o600)  # private until it is whole
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            if old:
                _copy_access(old, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise PointmendError(f"{path}: cannot be written: {error.strerror or error}") from error


def _copy_access(old: os.stat_result, draft: Path) -> None:
    """Give the draft the old file's group, owner and mode, as far as this user and this file system allow."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    with suppress(OSError):
        draft.chmod(old.st_mode & 0o777)
