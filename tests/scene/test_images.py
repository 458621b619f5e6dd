"""Image files give the numbers that they store, in the rows and columns where they store them."""

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

from pointmend import PointmendError, read_depth
from pointmend.scene.files import as_array
from pointmend.scene.masks import from_masks

K = (50.5, 51.5, 31.5, 23.5)
DEPTH = (800 + np.arange(48 * 64).reshape(48, 64) % 200).astype(np.uint16)
LABELS = np.uint8([[0, 1], [2, 3]]).repeat(24, axis=0).repeat(32, axis=1)


def pgm(path, values, most, plain=False):
    body = " ".join(map(str, values.ravel())).encode() if plain else values.astype(">u2" if most > 255 else "u1").data
    path.write_bytes(f"P{2 if plain else 5}\n# a comment\n64 48\n{most}\n".encode() + body)
    return path


def tagged(path, values, orientation, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(values).save(path, exif=exif, **options)
    return path


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("most", [999, 4095, 65535])
def test_a_pgm_keeps_its_depths(most, plain, tmp_path):
    frame = read_depth(pgm(tmp_path / "a.pgm", DEPTH, most, plain), K)
    np.testing.assert_allclose(frame.positions[:, 2], DEPTH.ravel() / 1000)


def test_a_pgms_saturated_pixels_are_missing(tmp_path):
    assert len(read_depth(pgm(tmp_path / "a.pgm", np.where(LABELS, DEPTH, 65535), 65535), K)) == (LABELS > 0).sum()


@pytest.mark.parametrize("plain", [False, True])
def test_a_pgm_keeps_its_labels(plain, tmp_path):
    segments = from_masks(pgm(tmp_path / "a.pgm", LABELS, 3, plain), read_depth(DEPTH, K))
    assert [segment.id for segment in segments] == [1, 2, 3]


@pytest.mark.parametrize("options", [{}, {"compression": "zlib"}, {"compression": "zlib", "byteorder": ">"}])
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "u2", "i2", "u4"])
def test_a_tiff_keeps_its_values(dtype, options, tmp_path):
    values = (DEPTH / 1000 if dtype[0] == "f" else DEPTH).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", values, **options)
    np.testing.assert_array_equal(read_depth(tmp_path / "a.tif", K).positions, read_depth(values, K).positions)


def test_a_float_tiff_in_lzw_keeps_its_values(tmp_path):
    values = (DEPTH / 1000).astype(np.float32)
    np.testing.assert_array_equal(as_array(tagged(tmp_path / "a.tif", values, 6, compression="tiff_lzw")), values)


@pytest.mark.parametrize(("length", "cause"), [(None, "float64 in a compression"), (9, "truncated"), (99, "truncated")])
def test_a_tiff_that_cannot_be_read_gets_one_line(length, cause, cli, tmp_path, caplog):
    tifffile.imwrite(path := tmp_path / "a.tif", DEPTH / 1000)
    with tifffile.TiffFile(path, mode="r+") as file:
        file.pages.first.tags["Compression"].overwrite(tifffile.COMPRESSION.LZW)
    path.write_bytes(path.read_bytes()[:length])
    run = cli("scene", path, "--intrinsics", "50,50,32,24", "-o", tmp_path / "out")
    assert run.code == 1 and cause in run.err and run.err.count("\n") == 1 and not caplog.records


@pytest.mark.parametrize("name", ["a.png", "a.tif", "a.pgm", "ten bits.pgm"])
def test_deep_grey_keeps_its_shades_as_a_colour(name, tmp_path):
    if name.startswith("ten"):
        pgm(tmp_path / name, LABELS.astype(int) * 341, 1023)
    else:
        Image.fromarray(LABELS.astype(np.uint16) * 85 * 257).save(tmp_path / name)
    colors = read_depth(DEPTH, K, color=tmp_path / name).attributes["color"]
    np.testing.assert_array_equal(colors, 85 * LABELS.reshape(-1, 1).repeat(3, axis=1))


@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_other_numbers_are_no_colours(dtype, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", DEPTH.astype(dtype))
    with pytest.raises(PointmendError, match=r"a\.tif: .*colours"):
        read_depth(DEPTH, K, color=tmp_path / "a.tif")


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("name", "options"), [("a.png", {}), ("a.tif", {}), ("a.tif", {"compression": "tiff_lzw"})])
def test_orientation_is_not_applied(name, options, orientation, tmp_path):
    np.testing.assert_array_equal(as_array(tagged(tmp_path / name, DEPTH, orientation, **options)), DEPTH)
    for picture in tagged(tmp_path / name, 80 * LABELS, orientation), tagged(tmp_path / "a.jpg", 80 * LABELS, 6):
        np.testing.assert_allclose(as_array(picture, color=True)[..., 1], 80 * LABELS, atol=2)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_size_that_differs_names_the_orientation_tag(suffix, tmp_path):
    picture, depth = tagged(tmp_path / f"a{suffix}", LABELS.T, 6), tagged(tmp_path / f"b{suffix}", DEPTH, 8)
    for name, attempt in [
        ("a", lambda: read_depth(DEPTH, K, color=picture)),
        ("a", lambda: from_masks(picture, read_depth(DEPTH, K))),
        ("b", lambda: from_masks(LABELS.T, read_depth(depth, K))),
        ("b", lambda: read_depth(depth, (50, 50, 100, 200))),
    ]:
        with pytest.raises(PointmendError, match=f"EXIF orientation tag of {name}{suffix} is not applied"):
            attempt()
    with pytest.raises(PointmendError, match=r"depth image first$"):
        read_depth(DEPTH, K, color=tagged(picture, LABELS.T, 1))
