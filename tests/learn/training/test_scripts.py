"""The scripts that train the shipped model on a machine which keeps nothing, and ship its weights."""

import os
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from learn.training import toys

from pointmend.errors import PointmendError
from pointmend.learn.datasets.pack import read_pack
from pointmend.learn.weights.files import load_weights, save_weights

SCRIPTS = Path(__file__).parents[3] / "scripts"
ABSENT = ["trimesh", "laspy", "lazrs", "PIL", "h5py", "pye57", "tensorboard", "matplotlib", "skimage", "manifold3d"]
ABSENT += ["onnxruntime"]
TINY = toys.tiny("pqdt-solid") | {"mixture.target_points": 96, "solids": 1}


@pytest.fixture
def train_shipped(boxes):
    """Calls the script with no time to spare."""
    main = runpy.run_path(str(SCRIPTS / "train_shipped.py"))["main"]
    return lambda results, **options: main(boxes, results, 0, assignments=toys.words(TINY)[1::2], **options)


def test_a_pack_trains_the_shipped_weights_without_the_file_and_mesh_libraries(tmp_path):
    data = toys.write_boxes(tmp_path / "data", ["train/car/a.ply", "val/car/b.ply", "test/car/c.ply"])
    file, run = tmp_path / "shapes.pack", tmp_path / "run"
    training = ["train_shipped.py", file, run, "--minutes", 0, "--later-minutes", 60, "--device", "cpu"]
    training += toys.words({"batch": 2, "validation.pairs": 1, "solids": 1})
    calls = [list(map(str, words)) for words in (["make_pack.py", data, file], training)]
    program = f"""
import runpy, sys
sys.modules.update(dict.fromkeys({ABSENT}))
for sys.argv in {calls}:
    try:
        runpy.run_path({str(SCRIPTS)!r} + "/" + sys.argv[0], run_name="__main__")
    except SystemExit as stop:
        assert not stop.code, stop.code
"""
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [shape.name for shape in read_pack(file)] == ["train/car/a.ply", "val/car/b.ply"]
    assert "training default on 2 shapes" in done.stdout and [row["step"] for row in toys.log(run, "train")] == [1]
    sizes = {path.name: path.stat().st_size for path in run.iterdir()}
    assert {"model.safetensors", "checkpoint.pt"} <= set(sizes) and len(sizes) <= 8
    assert max(sizes.values()) <= 16 * 2**20 and sum(sizes.values()) <= 64 * 2**20


def test_a_later_call_goes_on_from_the_checkpoint_alone_and_ends_the_run(train_shipped, tmp_path, capsys):
    first, second = tmp_path / "first", tmp_path / "second"
    train_shipped(first, later_minutes=60)
    for path in first.glob("*.safetensors"):
        path.unlink()
    capsys.readouterr()
    train_shipped(second, resume=first)
    assert "resuming after step 1 of 2" in capsys.readouterr().out
    assert [row["step"] for row in toys.log(second, "train")] == [1, 2] and (second / "model.safetensors").exists()

    with pytest.raises(PointmendError, match="second: is not an empty folder"):
        train_shipped(second)


def test_a_missing_or_damaged_checkpoint_is_refused_and_leaves_nothing(train_shipped, tmp_path):
    (tmp_path / "cut.pt").write_bytes(b"PK")
    for resume, complaint in (
        ("gone", "no checkpoint to resume"),
        (".", "no checkpoint to resume"),
        ("cut.pt", "damaged"),
    ):
        with pytest.raises(PointmendError, match=complaint):
            train_shipped(tmp_path / "results", resume=tmp_path / resume)
        assert not (tmp_path / "results").exists()


def test_shipped_weights_are_the_mean_of_the_snapshots_at_half_the_size(tmp_path):
    network, card = load_weights("default")
    for name, shift in (("early", 0.1), ("late", 0.3)):
        network.surface.skip.weight.detach().fill_(shift)
        save_weights(network, replace(card, licence="none"), tmp_path / name)
    main = runpy.run_path(str(SCRIPTS / "ship_weights.py"))["main"]
    main([tmp_path / "early", tmp_path / "late"], samples=12_000, out=tmp_path / "mean")
    mean, own = load_weights(tmp_path / "mean")
    assert mean.surface.skip.weight.dtype == torch.float32 and (mean.surface.skip.weight - 0.2).abs().max() < 1e-4
    assert own.licence == card.licence and own.training.startswith("12,000 samples")
    assert (tmp_path / "mean").stat().st_size < 0.52 * (tmp_path / "late").stat().st_size
