"""Fuzz one of our parsers with atheris: `python fuzz/readers.py ply CORPUS_FOLDER -max_total_time=60`.

Any bytes must give either a one-line error or a sound cloud that can be written and read again. The corpus folder is
seeded with the tests' sample files. Further options go to libFuzzer.
"""

import importlib
import pkgutil
import sys
import tempfile
import warnings
import zlib
from pathlib import Path

import atheris
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from file_samples import SAMPLES

with atheris.instrument_imports(include=["pointmend"]):
    from pointmend import PointmendError, io
    from pointmend.errors import FileWarning

    for module in pkgutil.walk_packages(io.__path__, "pointmend.io."):
        importlib.import_module(module.name)

OUTPUTS = (".ply", ".pcd", ".csv", ".xyz", ".las")


def check(path: Path, data: bytes) -> None:
    path.write_bytes(data)
    try:
        cloud = io.read(path)
    except PointmendError as error:
        assert str(error).isprintable() and "more memory" not in str(error), error
        return
    assert len(cloud) and np.isfinite(cloud.positions).all()
    assert cloud.faces is None or 0 <= cloud.faces.min() <= cloud.faces.max() < len(cloud)
    if (choice := zlib.crc32(data) % (4 * len(OUTPUTS))) >= len(OUTPUTS):  # writing is the slow part
        return
    copy = path.with_name("copy" + OUTPUTS[choice])
    try:
        io.write(cloud, copy)
    except PointmendError:
        assert copy.suffix == ".las"
        return
    again = io.read(copy)
    assert copy.suffix == ".las" or np.array_equal(again.positions, cloud.positions)


def main() -> None:
    suffix, corpus, *options = sys.argv[1:]
    Path(corpus).mkdir(parents=True, exist_ok=True)
    for name, data in SAMPLES.items():
        if name.endswith(f".{suffix}"):
            Path(corpus, name).write_bytes(data)
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", FileWarning)
    with tempfile.TemporaryDirectory() as folder:
        limits = ["-timeout=60", "-rss_limit_mb=1500", "-max_len=4096"]
        atheris.Setup([sys.argv[0], corpus, *limits, *options], lambda data: check(Path(folder, f"in.{suffix}"), data))
        atheris.Fuzz()


if __name__ == "__main__":
    main()
