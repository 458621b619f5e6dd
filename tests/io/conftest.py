import pytest

from pointmend import io


@pytest.fixture
def read_bytes(tmp_path):
    """Read bytes as the file `name`."""

    def read(name, data):
        (tmp_path / name).write_bytes(data)
        return io.read(tmp_path / name)

    return read
