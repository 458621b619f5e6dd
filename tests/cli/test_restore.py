import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from PIL import Image

import pointmend
from pointmend import degrade
from pointmend.cli.batch import SMALL_FILE, in_order
from pointmend.cli.jobs import Job
from pointmend.degrade.example import example_car, example_scan
from pointmend.ops.threads import threads


@pytest.fixture(scope="module")
def scan():
    return np.random.default_rng(0).permutation(example_scan().positions)[:2000]


@pytest.fixture
def folder(tmp_path, scan):
    for name in ("a.npy", "b.xyz", "deep/c.PCD"):
        pointmend.write(scan[:400], tmp_path / "in" / name)
    (tmp_path / "in/notes.md").write_text("not a cloud")
    return tmp_path / "in"


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def test_the_example_restores_with_a_report_and_a_picture(cli, tmp_path):
    assert cli("example", "-o", tmp_path / "scan.ply").code == 0
    run = cli("restore", tmp_path / "scan.ply", "-o", tmp_path / "whole.ply", "--json", "--preview", tmp_path / "p.png")
    report, whole = json.loads(run.out), pointmend.read(tmp_path / "whole.ply")
    assert (run.code, run.err) == (0, "")
    assert report["written"] == len(whole) > report["read"]
    in_memory = pointmend.restore(pointmend.read(tmp_path / "scan.ply"))
    np.testing.assert_array_equal(whole.positions, in_memory.positions.astype(np.float32))
    assert np.asarray(Image.open(tmp_path / "p.png")).std() > 10


def test_only_new_writes_the_generated_points(cli, folder, tmp_path):
    run = cli("restore", folder / "a.npy", "-o", tmp_path / "new.ply", "--only-new", "--box", "4.3, 1.5, 1.8")
    new = pointmend.read(tmp_path / "new.ply")
    assert set(new.attributes["origin"]) == {pointmend.Origin.GENERATED}
    assert f"added {len(new):,}" in run.out


def test_a_bad_file_does_not_stop_a_folder_and_a_second_run_skips(cli, folder, tmp_path):
    (folder / "0-empty.ply").touch()
    run = cli("restore", folder, "-o", tmp_path / "out")
    assert run.code == 1
    assert files(tmp_path / "out") == ["a.npy", "b.xyz", "deep/c.PCD"]
    assert run.err.count("error:") == 1 and "0-empty.ply" in run.err
    assert "3 restored, 0 skipped, 1 failed" in run.out

    (tmp_path / "out/b.xyz").unlink()
    reports = json.loads(cli("restore", folder, "-o", tmp_path / "out", "--skip-existing", "--json").out)
    assert [next(key for key in ("error", "skipped", "read") if key in r) for r in reports] == [
        *("error", "skipped", "read", "skipped")
    ]


def test_results_inside_the_input_folder_are_not_restored_again(cli, folder):
    for _ in range(2):
        assert "3 restored" in cli("restore", folder, "-o", folder / "out", "--points", 500).out


@pytest.mark.parametrize(
    ("content", "cause"),
    [(None, "no such file"), (b"", "empty"), (b"1 2 3\n" * 99, "identical"), (b"1 2 3\n", "at least")],
)
def test_a_bad_file_gets_one_line_and_no_output(cli, tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.xyz").write_bytes(content)
    run = cli("restore", tmp_path / "bad.xyz", "-o", tmp_path / "out.ply")
    assert run.code == 1
    assert len(run.err.splitlines()) == 1 and "bad.xyz" in run.err and cause in run.err
    assert set(files(tmp_path)) <= {"bad.xyz"}


def test_inputs_are_never_overwritten(cli, folder, tmp_path):
    before = (folder / "a.npy").read_bytes()
    os.link(folder / "a.npy", tmp_path / "alias.npy")
    for words in [
        (folder / "a.npy", "-o", tmp_path / "alias.npy"),
        (folder, "-o", folder),
        (folder / "a.npy", "-o", folder),
    ]:
        run = cli("restore", *words)
        assert run.code == 1 and "never overwritten" in run.err
    assert (folder / "a.npy").read_bytes() == before


def test_two_inputs_cannot_share_an_output(cli, folder, tmp_path, scan):
    pointmend.write(scan, tmp_path / "a.npy")
    assert "both" in cli("restore", folder, tmp_path / "a.npy", "-o", tmp_path / "out").err
    assert "need a folder" in cli("restore", folder, "-o", tmp_path / "one.ply").err


def test_two_processes_write_what_one_does(cli, folder, tmp_path):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    words = [*launcher, "--nproc-per-node=2", "-m", "pointmend", "restore", folder, "-o", tmp_path / "two"]
    assert "3 restored" in subprocess.run(words, check=True, capture_output=True, text=True).stdout
    cli("restore", folder, "-o", tmp_path / "one")
    for name in files(tmp_path / "one"):
        assert (tmp_path / "two" / name).read_bytes() == (tmp_path / "one" / name).read_bytes()


def test_small_scans_share_the_cores_and_large_ones_go_alone(tmp_path):
    jobs = [Job(tmp_path / f"{name}.xyz", tmp_path / "out") for name in "abcde"]
    for job, size in zip(jobs, [1, 1, SMALL_FILE + 1, SMALL_FILE + 1, 1], strict=True):
        job.source.write_bytes(bytes(size))
    together = threading.Barrier(2, timeout=60)

    def attempt(job):
        if job in jobs[:2]:
            together.wait()
        return {"name": job.source.stem, "alone": threading.current_thread() is threading.main_thread()}

    with threads(2):
        reports, after = list(in_order(attempt, jobs)), torch.get_num_threads()
    assert [report["name"] for report in reports] == list("abcde")
    assert [report["alone"] for report in reports] == [False, False, True, True, True]
    assert after == 2


def test_help_imports_nothing_heavy():
    code = "import sys, pointmend.cli; print(sorted({'torch', 'numpy', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout == "[]\n"


def test_the_sensor_that_was_found_is_printed(cli, tmp_path):
    view = degrade.depth_scan(example_car(), np.array([8.0, 5, -6]), 2000, np.random.default_rng(0))
    np.save(tmp_path / "view.npy", view.positions + np.array([500_000, 0, 6]))
    result = cli("restore", tmp_path / "view.npy", "-o", tmp_path / "whole.npy")
    assert "  sensor 500008,5,0\n" in result.out + result.err
