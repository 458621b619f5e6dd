
// The boxes and labels of a scene's objects, laid out as lettering.py does for pictures.

// Each mark is a label's element and its box's corners in CSS pixels. `pen` draws on the panel in the same pixels.
function drawMarkers(pen, marks, boxSides, width, height) {
  const stroke = (points, opacity) => {
    pen.strokeStyle = `rgb(32 37 46 / ${opacity})`;
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    pen.stroke();
  };
  for (const { corners } of marks.filter((mark) => mark.corners.length > 1)) {
    for (const side of boxSides) {
      const [a, b, c, d] = side.map((corner) => corners[corner]);
      const facesUs = (b[0] - a[0]) * (c[1] - b[1]) < (b[1] - a[1]) * (c[0] - b[0]);
      stroke([a, b, c, d, a], facesUs ? 0.7 : 0.1);
    }
  }

  // From the foot of the panel upwards, each label rises until it is clear of those before it.
  const peaks = marks.map(({ label, corners }) => {
    const [x, y] = corners.reduce((peak, corner) => (corner[1] < peak[1] ? corner : peak));
    const spans = (axis, limit) => corners.some((at) => at[axis] >= 0) && corners.some((at) => at[axis] <= limit);
    label.hidden = !spans(0, width) || !spans(1, height);
    return { label, x, y };
  });
  const taken = [];
  for (const { label, x, y } of peaks.filter((peak) => !peak.label.hidden).sort((a, b) => b.y - a.y)) {
    const wide = label.offsetWidth, tall = label.offsetHeight, left = clamp(x - wide / 2, 0, width - wide);
    let top = y - 1.3 * tall;
    const meets = (other) => left < other.right && other.left < left + wide && Math.abs(top - other.top) < tall;
    while (taken.some(meets)) top -= tall / 2;
    top = Math.max(top, 0);
    taken.push({ left, right: left + wide, top });
    label.style.translate = `${left}px ${top}px`;
    stroke([[x, y], [x, top + tall]], 0.7);
  }
}
