"""What a page or a picture shows, as pixels."""

import base64
import io

import numpy as np
from PIL import Image

from pointmend.viewer.layer import BACKGROUND

READ_PANELS = """async () => {
  await picturesLoaded;
  // A new page is measured in its first frame and drawn in its second, possibly after our callback.
  for (const _ of [1, 2, 3]) await new Promise(requestAnimationFrame);
  return [...document.querySelectorAll("canvas")].map((canvas) => canvas.toDataURL());
}"""


def pixels(page):
    files = [io.BytesIO(base64.b64decode(url.partition(",")[2])) for url in page.evaluate(READ_PANELS)]
    return [np.asarray(Image.open(file).convert("RGB")).astype(int) for file in files]


def covered(panel):
    return (panel != BACKGROUND).any(axis=-1)


def share(panel, channel):
    """The share of the drawn pixels in which this channel is strongest."""
    return (panel[covered(panel)].argmax(axis=-1) == "rgb".index(channel)).mean()


def span(panel):
    """Height and width of what is drawn."""
    return np.ptp(np.argwhere(covered(panel)), axis=0)


def middle(mask):
    """Row and column."""
    return np.argwhere(mask).mean(axis=0)


def blue(panel):
    return panel[..., 2] > panel[..., 0] + 30


def orange(panel):
    return panel[..., 0] > panel[..., 2] + 30


def ink(panel):
    return panel.max(axis=-1) < 60
