"""Files that appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pointmend.errors import PointmendError


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden path with the same suffix beside `path`, and move it into place if the block succeeds."""
    target = Path(path)
    draft = target.parent / f".{uuid.uuid4().hex}.part{target.suffix}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("r+b") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise PointmendError(f"{target}: cannot be written: {error.strerror or error}") from error
