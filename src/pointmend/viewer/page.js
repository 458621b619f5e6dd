// The panels, their one camera and the controls. Text from the data is only ever set as text.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function decode(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = letters.charCodeAt(index);
  return bytes;
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

const panels = data.panels.map(({ title, caption, splats, normals }) => {
  const figure = add(byId("panels"), "figure"), heading = add(figure, "figcaption");
  add(heading, "strong", { textContent: title, title });
  add(heading, "small", { textContent: caption });
  const canvas = add(figure, "canvas", { tabIndex: 0, role: "img", ariaLabel: `${title} ${caption}` });
  return { canvas, splats: decode(splats), normals: decode(normals), colors: null };
});

let camera, renderer, drawPending;

function cameraAxes() {
  const a = (camera.azimuth * Math.PI) / 180, e = (camera.elevation * Math.PI) / 180, { sin, cos } = Math;
  return [
    [cos(a), sin(a), 0],
    [-sin(a) * sin(e), cos(a) * sin(e), cos(e)],
    [sin(a) * cos(e), -cos(a) * cos(e), sin(e)],
  ];
}

// CSS pixels per unit of the scene.
function cameraScale() {
  const { clientWidth, clientHeight } = panels[0].canvas;
  return camera.zoom * Math.min(clientWidth / data.extent[0], clientHeight / data.extent[1]);
}

function draw() {
  drawPending = false;
  const { clientWidth, clientHeight } = panels[0].canvas;
  if (!clientWidth || !clientHeight) return;
  const density = Math.min(2, 4096 / Math.max(clientWidth, clientHeight));
  const width = Math.round(clientWidth * density), height = Math.round(clientHeight * density);
  const size = 2 ** byId("size").value;
  const view = { width, height, density, size, axes: cameraAxes(), target: camera.target, scale: cameraScale() * density };
  try {
    // Browsers take old WebGL contexts away when a notebook holds many. The panels keep their pictures meanwhile.
    if (!renderer || renderer.gl.isContextLost()) renderer = new Renderer(panels, data.shading);
    panels.forEach(({ canvas, colors }, index) => {
      if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
      canvas.getContext("2d").drawImage(renderer.draw(index, colors, view), 0, 0);
    });
  } catch (error) {
    Object.assign(byId("problem"), { textContent: error.message, hidden: false });
  }
}

function redraw() {
  if (!drawPending) requestAnimationFrame(draw);
  drawPending = true;
}

function reset() {
  camera = { ...data.camera, zoom: 1 };
  redraw();
}

function orbit(right, down) {
  camera.azimuth -= 0.4 * right;
  camera.elevation = clamp(camera.elevation + 0.4 * down, -90, 90);
  redraw();
}

function pan(right, down) {
  const [across, up] = cameraAxes(), scale = cameraScale();
  camera.target = camera.target.map((value, axis) => value + (down * up[axis] - right * across[axis]) / scale);
  redraw();
}

function zoom(factor) {
  camera.zoom = clamp(camera.zoom * factor, 0.02, 200);
  redraw();
}

function listen(canvas) {
  const pointers = new Map();
  canvas.addEventListener("pointerdown", (event) => {
    pointers.set(event.pointerId, event);
    canvas.setPointerCapture(event.pointerId);
  });
  for (const end of ["pointerup", "pointercancel"]) canvas.addEventListener(end, (event) => pointers.delete(event.pointerId));
  canvas.addEventListener("pointermove", (event) => {
    const last = pointers.get(event.pointerId);
    if (!last) return;
    pointers.set(event.pointerId, event);
    const right = event.clientX - last.clientX, down = event.clientY - last.clientY;
    const other = [...pointers.values()].find((pointer) => pointer !== event);
    if (other) {
      const gap = (pointer) => Math.hypot(pointer.clientX - other.clientX, pointer.clientY - other.clientY) || 1;
      zoom(gap(event) / gap(last));
      pan(right / 2, down / 2);
    } else (event.shiftKey || event.buttons > 1 ? pan : orbit)(right, down);
  });
  canvas.addEventListener("wheel", (event) => {
    // Inside a notebook the wheel scrolls the notebook until the cloud is clicked.
    if (window.parent !== window && !document.hasFocus()) return;
    event.preventDefault();
    zoom(Math.exp(-event.deltaY * (event.deltaMode ? 0.05 : 0.0015)));
  }, { passive: false });
  canvas.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: [-20, 0], ArrowRight: [20, 0], ArrowUp: [0, -20], ArrowDown: [0, 20] }[event.key];
    const factor = { "+": 1.2, "=": 1.2, "-": 1 / 1.2 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(step || factor)) return;
    event.preventDefault();
    if (step) (event.shiftKey ? pan : orbit)(...step);
    else zoom(factor);
  });
  canvas.addEventListener("contextmenu", (event) => event.preventDefault());
  canvas.addEventListener("dblclick", reset);
}

function showLegend({ title, ends, swatches }, palette) {
  const legend = byId("legend");
  legend.replaceChildren();
  if (ends) {
    const stops = Array.from({ length: 255 }, (_, row) => `rgb(${palette.subarray(3 * row, 3 * row + 3)})`);
    add(legend, "small", { textContent: title });
    add(legend, "span", { textContent: ends[0] });
    add(legend, "i", { className: "ramp" }).style.background = `linear-gradient(to right, ${stops})`;
    add(legend, "span", { textContent: ends[1] });
  }
  for (const [label, color] of swatches) {
    add(legend, "i").style.background = `rgb(${color})`;
    add(legend, "span", { textContent: label });
  }
}

function recolor() {
  const coloring = data.colorings[byId("mode").value], palette = decode(coloring.palette);
  panels.forEach((panel, index) => {
    const values = decode(coloring.values[index]), isRgb = values.length === panel.normals.length;
    panel.colors = isRgb ? values : panel.normals.map((_, at) => palette[3 * values[Math.floor(at / 3)] + (at % 3)]);
  });
  showLegend(coloring.legend, palette);
  redraw();
}

document.title = data.panels.map((panel) => panel.title).join(", ") || "pointmend";
byId("panels").style.gridTemplateColumns = `repeat(${data.columns}, minmax(0, 1fr))`;
for (const name of Object.keys(data.colorings)) add(byId("mode"), "option", { textContent: name, selected: name === data.mode });
byId("mode").addEventListener("change", recolor);
byId("size").addEventListener("input", redraw);
byId("reset").addEventListener("click", reset);
panels.forEach((panel) => listen(panel.canvas));
new ResizeObserver(redraw).observe(panels[0].canvas);
reset();
recolor();
