"""How readers and writers tell the user of what is no error: a texture left behind, a reading that may be wrong.

Python's own `catch_warnings` is shared by all threads, and a folder's files are read side by side.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from pointmend.errors import printable

_NOTES: ContextVar[dict[str, bool]] = ContextVar("notes")


def note(text: str) -> None:
    """Say something once about the file that this thread is reading or writing."""
    _NOTES.get().setdefault(printable(text), False)


def doubt(text: str) -> None:
    """A note that the values may not be what the file's author meant. No caller should miss one."""
    _NOTES.get()[printable(text)] = True


def check_decoded(text: str) -> None:
    """Doubt text that was decoded with `errors="replace"`, if a letter was replaced."""
    if "\ufffd" in text:
        doubt("it is not UTF-8, so letters in its names or labels are lost; save it as UTF-8")


@contextmanager
def collected() -> Iterator[dict[str, bool]]:
    """The notes that are made within the block, each with whether it is a doubt."""
    token = _NOTES.set({})
    try:
        yield _NOTES.get()
    finally:
        _NOTES.reset(token)
