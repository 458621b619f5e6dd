"""A pinhole camera's intrinsics, from numbers or from the files in which calibrations are kept."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pointmend.errors import PointmendError
from pointmend.scene.files import is_path, naming, parse_json, read_text

FORMS = "FX,FY,CX,CY, a 3×3 matrix, Open3D's JSON, BOP's scene_camera.json or a ROS camera_info YAML"
NAMES = ("fx", "fy", "cx", "cy")
OFF_CENTRE = 0.15  # of the image's side: no uncropped image has its principal point farther from the middle
LENS_TOLERANCE = 0.01  # the share by which a lens may move the image's corner without a warning
NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


@dataclass(frozen=True)
class Intrinsics:
    """In pixels, and with OpenCV's axes: x right, y down, z forward, and (0, 0) at the first pixel's centre."""

    fx: float
    fy: float
    cx: float
    cy: float
    size: tuple[int, int] | None = None  # (height, width), if a file gave it
    depth_scale: float | None = None  # metres per unit, if a file gave it
    radial: tuple[float, ...] = ()  # k1, k2, k3 of the Brown-Conrady model

    @classmethod
    def of(cls, given: Any, image: str = "") -> "Intrinsics":
        """From numbers, typed text or a file. `image` is the depth file's stem, which picks BOP's entry."""
        if not is_path(given):
            return _from_numbers(given)
        if isinstance(given, str) and re.fullmatch(r"[-+\d\s.,;eE()\[\]]*", given):
            return _from_text(given.replace(";", " "))
        path = Path(given)
        with naming(path):
            text = read_text(path)
            if path.suffix.lower() == ".json" or text.lstrip().startswith("{"):
                return _from_json(parse_json(text), image)
            is_yaml = path.suffix.lower() in (".yaml", ".yml") or re.search(r"(?im)^(image_)?width *:", text)
            return _from_yaml(text) if is_yaml else _from_text(text)

    def rays(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """(N, 3) directions of depth 1 through the pixels."""
        return np.column_stack([(columns - self.cx) / self.fx, (rows - self.cy) / self.fy, np.ones(len(rows))])

    def doubts(self, height: int, width: int) -> list[str]:
        """Refuse an image that these intrinsics cannot be for, and list the reasons to think they are not."""
        misfit = f"its {width}×{height} pixels do not fit the intrinsics"
        if self.size is not None and self.size != (height, width):
            raise PointmendError(f"{misfit}, which are for {self.size[1]}×{self.size[0]}")
        doubts, off = [], np.array([self.cx / width, self.cy / height]) - 0.5
        if self.size is None and np.abs(off).max() > OFF_CENTRE:
            cause = f"{misfit}, whose principal point suggests about {2 * self.cx:.0f}×{2 * self.cy:.0f}"
            if np.abs(off).max() >= 0.5 or abs(off[0] - off[1]) < 0.05:  # resizing shifts both alike
                raise PointmendError(f"{cause}; scale them with the image, or for a crop use a file that has its size")
            doubts.append(f"{cause}; that is right only for a cropped image")
        corner = (self.cx / self.fx) ** 2 + (self.cy / self.fy) ** 2
        if abs(sum(k * corner**power for power, k in enumerate(self.radial, 1))) > LENS_TOLERANCE:
            doubts.append("the calibration's lens distortion is not applied; rectify the image if it is raw")
        return doubts


def _from_numbers(given: Any) -> Intrinsics:
    try:
        values = np.asarray(given, float).ravel()
    except (TypeError, ValueError):
        raise PointmendError(f"the intrinsics are {FORMS}") from None
    if len(values) in (9, 12, 16):  # K, or K in the corner of a projection or of a 4×4 matrix
        matrix = values.reshape(-1, 3 if len(values) == 9 else 4)[:3, :3]
        matrix = matrix.T if matrix[2, :2].any() else matrix  # Open3D and MATLAB store it by columns
        if matrix[1, 0] or matrix[2].tolist() != [0, 0, 1] or abs(matrix[0, 1]) > 0.01 * abs(matrix[0, 0]):
            raise PointmendError("the intrinsics' matrix must have the rows FX 0 CX, 0 FY CY and 0 0 1")
        values = matrix[[0, 1, 0, 1], [0, 1, 2, 2]]
    if len(values) != 4:
        raise PointmendError(f"the intrinsics are 4 numbers FX,FY,CX,CY or a 3×3 matrix, not {len(values)} numbers")
    if not np.isfinite(values).all() or values[:2].min() <= 0:
        raise PointmendError("the intrinsics must be finite, and FX and FY positive")
    return Intrinsics(*values.tolist())


def _from_text(text: str) -> Intrinsics:
    """The rows of numbers. A title has words in it, and a header that names the four gives their order."""
    numbers: list[str] = []
    header: list[str] = []
    for count, line in enumerate(text.replace("\N{MINUS SIGN}", "-").splitlines(), 1):
        line = re.sub(r"#.*|^\s*\w+\s*[=:](?=\s*\[)|[\[\]()\"']", " ", line).strip()
        if re.search(r"[^,\s][;\s]+[^,\s]", line) and "." not in line and not re.search(r",\s", line):
            line = line.replace(",", ".")  # something else separates the numbers, so commas are decimal
        words = re.findall(r"[^\s,;|=:]+", line.lower())
        if set(NAMES) <= set(words) and not any(re.fullmatch(NUMBER, word) for word in words):
            header = words
            continue
        if header and len(words) == len(header):
            words = [words[header.index(name)] for name in NAMES]
        wrong = [word for word in words if not re.fullmatch(NUMBER, word)]
        if not wrong:
            numbers += words
        elif len(words) - len(wrong) > 1 and len(wrong) == 1 and "." in line:
            raise PointmendError(f"line {count} has {wrong[0][:30]!r} in place of a number")
    if not numbers:
        raise PointmendError(f"no intrinsics were found; give {FORMS}")
    return _from_numbers(numbers)


def _sized(camera: Intrinsics, height: Any, width: Any) -> Intrinsics:
    try:
        return camera if height is None or width is None else replace(camera, size=(int(height), int(width)))
    except (TypeError, ValueError, OverflowError):
        raise PointmendError("its width and height must be whole numbers") from None


def _from_json(fields: Any, image: str) -> Intrinsics:
    if not isinstance(fields, dict):
        return _from_numbers(fields)
    if fields and all(key.isdecimal() and isinstance(entry, dict) for key, entry in fields.items()):
        # BOP's scene_camera.json has an entry for each image, under the number that is the image's name.
        own = [entry for key, entry in fields.items() if image.isdecimal() and key.lstrip("0") == image.lstrip("0")]
        cameras = {_from_json(entry, "") for entry in own or fields.values()}
        if len(cameras) > 1:
            raise PointmendError("its images' cameras differ, and the depth file is not named by one's number")
        return cameras.pop()
    fields = fields["intrinsic"] if isinstance(fields.get("intrinsic"), dict) else fields
    if "intrinsic_matrix" in fields:
        return _sized(_from_numbers(fields["intrinsic_matrix"]), fields.get("height"), fields.get("width"))
    if "cam_k" not in fields:
        if not all(name in fields for name in NAMES):
            return _from_ros(fields)
        return _sized(_from_numbers([fields[name] for name in NAMES]), fields.get("height"), fields.get("width"))
    camera, millimetres = _from_numbers(fields["cam_k"]), fields.get("depth_scale")
    if millimetres is not None and not isinstance(millimetres, int | float):
        raise PointmendError("its depth_scale must be a number")
    return camera if millimetres is None else replace(camera, depth_scale=millimetres / 1000)


def _from_yaml(text: str) -> Intrinsics:
    import yaml

    try:  # BaseLoader builds only strings, lists and dictionaries. An echoed topic is many documents.
        documents = yaml.load_all(text.removeprefix("%YAML:1.0"), yaml.BaseLoader)  # OpenCV's header is not YAML
        fields = next((document for document in documents if isinstance(document, dict)), {})
    except (yaml.YAMLError, RecursionError) as error:
        raise PointmendError(f"is not valid YAML: {' '.join(str(error).split())[:150]}") from None
    return _from_ros({key.lower(): value for key, value in fields.items()})


def _from_ros(fields: dict[str, Any]) -> Intrinsics:
    """A calibration file of camera_calibration_parsers, or a sensor_msgs/CameraInfo message."""

    def listed(*names: str) -> list[Any]:
        value = next((fields[name] for name in names if name in fields), None)
        value = value.get("data") if isinstance(value, dict) else value
        return value if isinstance(value, list) and not any(isinstance(v, list | dict) for v in value) else []

    if not (matrix := listed("camera_matrix", "k")):
        raise PointmendError(f"no intrinsics were found; give {FORMS}")
    camera = _sized(
        _from_numbers(matrix), *(fields.get(f"image_{side}", fields.get(side)) for side in ("height", "width"))
    )
    lens = listed("distortion_coefficients", "d")
    if not all(re.fullmatch(NUMBER, str(value)) for value in lens):
        raise PointmendError("its distortion coefficients must be numbers")
    return replace(camera, radial=tuple(map(float, lens[:2] + lens[4:5])))
