import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from training import toys

from pointmend.cloud import PointCloud
from pointmend.data import pack
from pointmend.errors import PointmendError

SCRIPTS = Path(__file__).parents[2] / "scripts"
ABSENT = ["trimesh", "laspy", "lazrs", "PIL", "h5py", "pye57", "tensorboard", "matplotlib"]


def test_meshes_and_clouds_come_back_within_half_a_step(tmp_path):
    rng = np.random.default_rng(0)
    large = PointCloud(rng.normal(5e6, 100, (70_000, 3)), faces=rng.integers(70_000, size=(500, 3)))
    meshes = [toys.box(0), PointCloud(toys.cloud(1)), large]
    pack.write_pack([pack.PackedShape.of(f"é/{i}", "car", mesh) for i, mesh in enumerate(meshes)], tmp_path / "p")
    for number, (shape, mesh) in enumerate(zip(pack.read_pack(tmp_path / "p"), meshes, strict=True)):
        assert (shape.name, shape.category) == (f"é/{number}", "car")
        offsets = mesh.positions - mesh.positions.min(axis=0)
        np.testing.assert_allclose(shape.mesh().positions, offsets / offsets.max(), atol=0.501 / 65535, rtol=0)
        assert shape.faces.tolist() == ([] if mesh.faces is None else mesh.faces.tolist())


def test_a_cut_or_newer_pack_is_refused(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pack, "FORMAT_VERSION", 99)
        pack.write_pack([pack.PackedShape.of("a", "", toys.box(0))], tmp_path / "p")
    with pytest.raises(PointmendError, match="format version 99"):
        pack.read_pack(tmp_path / "p")
    (tmp_path / "p").write_bytes((tmp_path / "p").read_bytes()[:-30])
    with pytest.raises(PointmendError, match="whole pack"):
        pack.read_pack(tmp_path / "p")


def test_the_scripts_pack_train_and_resume_without_the_file_libraries(tmp_path):
    data = toys.write_boxes(tmp_path / "data", ["train/car/a.ply", "val/car/b.ply", "test/car/c.ply"])
    file, run = tmp_path / "shapes.pack", tmp_path / "run"
    training = ["train_shipped.py", file, run, "--minutes", 0, "--total-minutes", 60, "--device", "cpu"]
    training += toys.words(toys.tiny("pqdt-restorer") | {"mixture.target_points": 96})
    calls = [list(map(str, words)) for words in (["make_pack.py", data, file], training, training)]
    program = f"""
import runpy, sys
sys.modules.update(dict.fromkeys({ABSENT}))
for sys.argv in {calls}:
    try:
        runpy.run_path({str(SCRIPTS)!r} + "/" + sys.argv[0], run_name="__main__")
    except SystemExit as stop:
        assert not stop.code
"""
    environment = os.environ | {"POINTMEND_CACHE": str(tmp_path / "cache"), "OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [shape.name for shape in pack.read_pack(file)] == ["train/car/a.ply", "val/car/b.ply"]
    assert [row["step"] for row in toys.log(run, "train")] == [1, 2] and (run / "model.safetensors").is_file()
