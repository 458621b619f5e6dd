"""How a view opens."""

from dataclasses import dataclass

from pointmend.cloud import PointCloud
from pointmend.errors import PointmendError
from pointmend.viewer.layout import View
from pointmend.viewer.pose import check_up


@dataclass
class Options:
    """The arguments of `viewer.save`. A picture keeps them; on a page they set the controls."""

    color: str = "auto"
    reference: tuple[str, PointCloud] | None = None
    up: str | None = None
    fit: str = "auto"
    overlay: bool = False

    def __post_init__(self) -> None:
        self.up = None if self.up is None else check_up(self.up)

    def check(self, view: View) -> None:
        if self.overlay and not any(panel.overlay for panel in view.panels):
            raise PointmendError("--overlay needs a scan of points, followed by a file that overlaps it")
