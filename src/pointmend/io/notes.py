"""How readers and writers tell the user of what is no error: a texture left behind, a reading that may be wrong.

Python's own `catch_warnings` is shared by all threads, and a folder's files are read side by side.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_NOTES: ContextVar[list[str]] = ContextVar("notes")


def printable(text: str) -> str:
    """One line, whatever a file put into it."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def note(text: str) -> None:
    """Say something once about the file that this thread is reading or writing."""
    if (line := printable(text)) not in (notes := _NOTES.get()):
        notes.append(line)


@contextmanager
def collected() -> Iterator[list[str]]:
    """The notes that are made within the block."""
    token = _NOTES.set([])
    try:
        yield _NOTES.get()
    finally:
        _NOTES.reset(token)
