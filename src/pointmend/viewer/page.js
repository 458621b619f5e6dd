
// The panels and the controls. Text from the data is only ever set as text.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const RAMP_END = 254; // the palette's rows run from 0 to here, and the next stands for no value

function decode(text) {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = letters.charCodeAt(index);
  return bytes;
}

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function decodeLayer(encoded) {
  const layer = { ...encoded, positions: new Float32Array(decode(encoded.positions).buffer), values: {} };
  layer.count = layer.positions.length / 3;
  for (const name of ["radii", "normals"]) if (name in encoded) layer[name] = decode(encoded[name]);
  if (encoded.faces) layer.faces = new (encoded.indexBytes === 2 ? Uint16Array : Uint32Array)(decode(encoded.faces).buffer);
  if (encoded.skin) layer.skin = { ...encoded.skin, uv: new Float32Array(decode(encoded.skin.uv).buffer) };
  const spread = (codes) => (codes.length === 1 ? new Uint8Array(layer.count).fill(codes[0]) : codes);
  if ("origins" in encoded) layer.origins = spread(decode(encoded.origins));
  for (const mode in encoded.values) layer.values[mode] = spread(decode(encoded.values[mode]));
  return layer;
}

const panels = data.panels.map(({ title, caption, layers, overlay, markers, frustums, place }) => {
  const figure = add(byId("panels"), "figure"), heading = add(figure, "figcaption");
  add(heading, "strong", { textContent: title });
  const note = add(add(heading, "small", { textContent: caption }), "span");
  const room = add(figure, "div", { className: "room" }), stage = add(room, "div", { className: "stage" });
  const canvas = add(stage, "canvas", { tabIndex: 0, role: "img", ariaLabel: `${title} ${caption}` });
  markers = markers.map((marker) => ({ ...marker, tag: add(stage, "b") }));
  if (overlay) {
    overlay = decodeLayer(overlay);
    overlay.colors = new Uint8Array(4 * overlay.count).map((_, at) => data.shading.INK[at % 4] ?? 255);
  }
  return { note, room, stage, canvas, markers, frustums, place, overlay, layers: layers.map(decodeLayer) };
});

const pictures = panels.flatMap(({ layers }) => layers.flatMap((layer) => layer.skin?.pictures ?? []));
const picturesLoaded = Promise.all(
  pictures.map(async (picture) => {
    picture.bitmap = await createImageBitmap(new Blob([decode(picture.file)]), { colorSpaceConversion: "none" });
    redraw();
  }),
);

const rig = new Rig(redraw);
const pose = () => data.poses[byId("up").value];
const homeCameras = () => pose()[showsCameras() ? "wide" : byId("same").checked ? "same" : "each"];
const showsCameras = () => byId("cameras").checked && panels[0].frustums.length > 0;
let renderer, drawPending;

function draw() {
  drawPending = false;
  if (!rig.width || !rig.height) return;
  const density = Math.min(2, 4096 / Math.max(rig.width, rig.height));
  const width = Math.round(rig.width * density), height = Math.round(rig.height * density);
  try {
    // Browsers take old WebGL contexts away when a notebook holds many. The panels keep their pictures meanwhile.
    if (!renderer || renderer.gl.isContextLost()) renderer = new Renderer(data.shading);
    panels.forEach((panel, index) => drawPanel(panel, rig.cameras[index], { width, height, density }));
  } catch (error) {
    Object.assign(byId("problem"), { textContent: error.message, hidden: false });
  }
}

// How a panel is seen. `scale` is in CSS pixels.
function viewOf(panel, camera) {
  const axes = rig.axes(camera), size = 2 ** byId("size").value, { textured } = data.colorings[byId("mode").value];
  return { axes, size, textured, target: camera.target, scale: rig.scale(camera), section: sectionPlane(panel, axes) };
}

function drawPanel(panel, camera, { width, height, density }) {
  const { canvas, layers, overlay, markers, frustums } = panel, project = (point) => rig.project(camera, point);
  const view = { ...viewOf(panel, camera), width, height, density, scale: rig.scale(camera) * density };
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.resetTransform();
  pen.drawImage(renderer.draw(overlay && byId("overlay").checked ? [...layers, overlay] : layers, view), 0, 0);
  pen.scale(density, density);
  if (showsCameras()) for (const line of frustums) stroke(pen, line.map(project), `rgb(${data.shading.CAMERA})`);
  for (const { tag } of markers) tag.hidden = true;
  const marks = markers.map((marker) => ({ ...marker, corners: marker.corners.map(project), isChosen: marker === chosen }));
  if (byId("boxes").checked) drawMarkers(pen, marks, rig.width, rig.height);
  if (ruler.place?.number === panel.place.number) drawRuler(pen, ruler.ends.map(project));
}

function redraw() {
  if (!drawPending) requestAnimationFrame(draw);
  drawPending = true;
}

// Panels stack where they would be too narrow.
function arrange() {
  const fitting = Math.floor(innerWidth / (innerWidth < innerHeight ? 340 : 200));
  byId("panels").style.setProperty("--columns", clamp(fitting, 1, data.columns));
}

// All get the size of the smallest, whatever their captions take, so that lengths compare.
function measure() {
  const rooms = panels.map(({ room }) => room.getBoundingClientRect()); // clientHeight may round up
  rig.width = Math.floor(Math.min(...rooms.map(({ width }) => width)));
  rig.height = Math.floor(Math.min(...rooms.map(({ height }) => height)));
  for (const { stage } of panels) Object.assign(stage.style, { width: `${rig.width}px`, height: `${rig.height}px` });
  redraw();
}

function heightCodes({ positions, count }, ramp) {
  return new Uint8Array(count).map((_, row) => {
    const share = ramp[0] * positions[3 * row] + ramp[1] * positions[3 * row + 1] + ramp[2] * positions[3 * row + 2];
    return Math.round(clamp(share + ramp[3], 0, 1) * RAMP_END);
  });
}

// Sets each layer's colours, with an alpha of 0 for what the filters hide.
function recolor() {
  const mode = byId("mode").value, palette = decode(data.colorings[mode].palette);
  const least = Math.round(byId("confidence").value * RAMP_END);
  panels.forEach(({ layers }, index) => {
    for (const layer of layers) {
      const values = mode === "height" ? heightCodes(layer, pose().heightRamps[index]) : layer.values[mode];
      const isRgb = values.length === 3 * layer.count, source = isRgb ? values : palette;
      const colors = (layer.colors = new Uint8Array(4 * layer.count)), { confidence } = layer.values;
      for (let row = 0; row < layer.count; row++) {
        const start = 3 * (isRgb ? row : values[row]);
        for (let channel = 0; channel < 3; channel++) colors[4 * row + channel] = source[start + channel];
        colors[4 * row + 3] = hiddenOrigins.has(layer.origins[row]) || confidence?.[row] < least ? 0 : 255;
      }
    }
  });
  byId("least").value = Number(byId("confidence").value).toFixed(2);
  showLegend(mode, palette);
  redraw();
}

function showNotes() {
  homeCameras().forEach(({ note }, index) => {
    // Without a word, an open mesh would pass for a hollow one.
    const isOpen = byId("section").value && panels[index].layers.some((layer, number) => layer.closed === false && (number || !panels[index].markers.length));
    panels[index].note.textContent = (note && `, ${note}`) + (isOpen ? ", not closed" : "");
  });
}

function setUpControls() {
  const { mode, up, sameScale, overlay } = data.start;
  for (const name in data.colorings) add(byId("mode"), "option", { textContent: name, selected: name === mode });
  for (const [value, { label }] of Object.entries(data.poses)) {
    add(byId("up"), "option", { value, textContent: label, selected: value === up });
  }
  for (const [code, swatch] of Object.entries(data.origins)) addOriginButton(Number(code), swatch);
  byId("same").checked = sameScale;
  byId("overlay").checked = overlay;

  const control = (id, isUseful, onInput) => {
    byId(id).closest("label").hidden = !isUseful;
    byId(id).addEventListener("input", onInput);
  };
  control("mode", true, recolor);
  control("confidence", "confidence" in data.colorings, recolor);
  control("size", panels.some(({ layers }) => layers.some((layer) => !layer.faces)), redraw);
  control("overlay", panels.some((panel) => panel.overlay), redraw);
  control("boxes", panels.some((panel) => panel.markers.length), redraw);
  control("up", true, () => {
    rig.reset(homeCameras());
    recolor();
  });
  control("same", panels.length > 1, () => {
    rig.refit(homeCameras());
    showNotes();
  });
  control("cameras", panels[0].frustums.length, () => rig.refit(homeCameras()));
  control("section", true, () => {
    showSection();
    showNotes();
  });
  byId("cut").addEventListener("input", showSection);
  byId("measure").addEventListener("click", toggleRuler);
  byId("more").addEventListener("click", () => (byId("more").ariaExpanded = byId("more").ariaExpanded !== "true"));
  byId("reset").addEventListener("click", () => {
    choose(null);
    rig.reset();
  });
}

// The hint starts from the device's main pointer, and follows the one that is used.
function showHint(isTouch) {
  const wheel = window.parent === window ? "scroll to zoom" : "click, then scroll to zoom";
  const overflows = byId("panels").scrollHeight > byId("panels").clientHeight + 1;
  byId("hint").textContent = isTouch
    ? `Drag to orbit, pinch to zoom, two fingers to pan${overflows ? "; drag a title to reach more files" : ""}`
    : `Drag or arrows to orbit, with shift to pan; ${wheel}`;
}

document.title = data.panels.map((panel) => panel.title).join(", ") || "pointmend";
setUpControls();
listObjects();
showNotes();
byId("panels").addEventListener("pointerup", (event) => showHint(event.pointerType !== "mouse"));
listenToPointers(rig, panels.map((panel) => panel.canvas), clickPanel);
listenToKeys(rig);
window.addEventListener("resize", arrange);
arrange();
const observer = new ResizeObserver(measure);
for (const { room } of panels) observer.observe(room);
rig.reset(homeCameras());
recolor();
showHint(matchMedia("(pointer: coarse)").matches);
