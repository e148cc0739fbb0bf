// The page's 3D viewer, on plotly.js. viewer.py writes its data.
// Users' text reaches the page through textContent alone, and never plotly, which reads tags in it.
"use strict";

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("viewer-data").textContent);
const stage = byId("stage");
const NAN = 65535;
const FILL = 1.7; // how much of the stage's height, which is 2, the largest specimen takes
const OPACITY = { solid: 1, "see-through": 0.25, hidden: 0 };

const state = { parts: [], styles: new Map(), weights: data.modes.map(() => 0), camera: null, zoom: 0, middle: [] };

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function integers({ array, wide }) {
  const text = atob(data.arrays[array]);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new (wide ? Uint32Array : Uint16Array)(bytes.buffer);
}

function columns(packed) {
  const levels = integers(packed);
  const count = levels.length / packed.low.length;
  return packed.low.map((low, c) =>
    Float64Array.from(levels.subarray(c * count, (c + 1) * count), (level) =>
      level === NAN ? NaN : low + level * packed.step[c]));
}

// A mesh's points or one of its maps, moved by the sliders.
function withModes(specimen, pick) {
  const sum = columns(pick(specimen));
  state.weights.forEach((weight, mode) => {
    if (weight) {
      columns(pick(data.modes[mode])).forEach((column, c) =>
        column.forEach((change, i) => (sum[c][i] += weight * change)));
    }
  });
  return sum;
}

const css = (colour) => `rgb(${colour.map((share) => Math.round(255 * share))})`;
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const unit = (a) => a.map((x) => x / Math.hypot(...a));
const cross = (a, b) => [0, 1, 2].map((i) => a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]);
const xyz = ([x, y, z]) => ({ x, y, z });
const number = (value) => (Math.abs(value) < 0.1 ? +value.toPrecision(2) : value.toFixed(2));

function vertexColours(colouring, values) {
  if (!colouring.ramp) return Array.from(values[0], (_, i) => css(values.map((column) => column[i])));
  const ramp = colouring.ramp.map(css);
  const [low, high] = colouring.limits;
  return Array.from(values[0], (value) =>
    Number.isNaN(value)
      ? css(data.noValue)
      : ramp[Math.round(Math.min(Math.max((value - low) / (high - low), 0), 1) * (ramp.length - 1))]);
}

// A part is one of plotly's traces, with the lines to show when the pointer is on its point i.
function meshPart(specimen, index) {
  const mesh = specimen.meshes[index];
  const maps = mesh.maps.map((_, m) => withModes(specimen, (s) => s.meshes[index].maps[m]));
  const colourings = specimen.maps.map((id) => data.colourings[id]);
  const faces = integers(mesh.faces);
  const [i, j, k] = [0, 1, 2].map((corner) => faces.filter((_, at) => at % 3 === corner));
  const chosen = byId("colouring").selectedIndex;
  const points = withModes(specimen, (s) => s.meshes[index].points);
  return {
    name: mesh.name,
    trace: {
      type: "mesh3d", ...xyz(points), i, j, k,
      ...(maps[chosen] ? { vertexcolor: vertexColours(colourings[chosen], maps[chosen]) } : { color: css(mesh.colour) }),
      lighting: { ambient: 0.55, diffuse: 0.42, specular: 0.15, roughness: 0.7, fresnel: 0, facenormalsepsilon: 0, vertexnormalsepsilon: 0 },
      lightposition: { x: -100, y: 200, z: -2 }, // in clip space: from over the eye's left shoulder
    },
    lines: (at) => [
      ...(specimen.meshes.length > 1 ? [mesh.name] : []),
      ...maps.flatMap(([values], m) =>
        colourings[m].ramp && !Number.isNaN(values[at]) ? [`${colourings[m].title}: ${number(values[at])}`] : []),
    ],
  };
}

function markParts(marks) {
  const points = columns(marks.points);
  const parts = [{
    name: marks.name,
    points,
    tags: marks.few ? marks.labels : [],
    trace: { type: "scatter3d", mode: "markers", ...xyz(points), marker: { color: marks.colour, size: marks.few ? 5 : 2 } },
    lines: (at) => [marks.labels[at] ?? marks.name],
  }];
  if (marks.starts) {
    const starts = columns(marks.starts);
    const paths = points.map((column, c) => [...column].flatMap((end, at) => [starts[c][at], end, null]));
    parts.push({
      name: marks.name,
      trace: { type: "scatter3d", mode: "lines", ...xyz(paths), line: { color: "#1d2730", width: 4 } },
      lines: (at) => [marks.labels[Math.floor(at / 3)]],
    });
  }
  return parts;
}

// One cube of one size for every specimen, so that they share a scale.
const extents = (specimen) => [0, 1, 2].map((c) => [
  Math.min(...specimen.meshes.map(({ points }) => points.low[c])),
  Math.max(...specimen.meshes.map(({ points }) => points.low[c] + NAN * points.step[c])),
]);
const largest = Math.max(...data.specimens.flatMap(extents).map(([low, high]) => high - low));
const side = 3 * largest; // plotly clips to the cube, and modes and outliers reach past the organ

function draw() {
  const specimen = data.specimens[byId("specimen").selectedIndex];
  state.parts = [
    ...specimen.meshes.map((_, index) => meshPart(specimen, index)),
    ...specimen.marks.flatMap(markParts),
  ].filter((part) => state.styles.get(part.name) !== "hidden");
  state.middle = extents(specimen).map(([low, high]) => (low + high) / 2);
  const axes = state.middle.map((middle) => ({
    range: [middle - side / 2, middle + side / 2], visible: false, showspikes: false,
  }));
  showColourBar(data.colourings[specimen.maps[byId("colouring").selectedIndex]]);
  showOverlays();
  return Plotly.react(
    stage,
    state.parts.map(({ name, trace }) => ({ ...trace, opacity: OPACITY[state.styles.get(name)], hoverinfo: "none" })),
    {
      margin: { l: 0, r: 0, t: 0, b: 0 },
      showlegend: false,
      scene: {
        xaxis: axes[0], yaxis: axes[1], zaxis: axes[2],
        aspectmode: "manual",
        aspectratio: xyz([state.zoom, state.zoom, state.zoom]),
        camera: { ...structuredClone(state.camera), projection: { type: "orthographic" } },
        dragmode: "orbit",
      },
    },
    { displayModeBar: false, responsive: true },
  );
}

function look() {
  const [, up, eye] = data.views[byId("view").selectedIndex].axes;
  state.camera = { up: xyz(up), eye: xyz(eye.map((x) => 50 * x)), center: xyz([0, 0, 0]) };
  state.zoom = (FILL * (data.modes.length ? 0.8 : 1) * side) / largest;
}

// Plotly zooms an orthographic view by stretching its cube.
function followCamera(change) {
  state.camera = change["scene.camera"] ?? state.camera;
  state.zoom = change["scene.aspectratio"]?.x ?? state.zoom;
  showOverlays();
}

// The directions, the scale bar, and the labels of targets, which the pointer cannot reach inside.
function showOverlays() {
  const [eye, centre, above] = ["eye", "center", "up"].map((key) => ["x", "y", "z"].map((c) => state.camera[key][c]));
  const toEye = unit(eye.map((x, c) => x - centre[c]));
  const right = unit(cross(above, toEye));
  const up = cross(toEye, right);
  byId("compass").replaceChildren(...[..."LRPASI"].map((letter, at) => {
    const way = [0, 1, 2].map((c) => (c === at >> 1) * (at % 2 ? -1 : 1));
    const made = element("span", { textContent: letter, hidden: Math.abs(dot(way, toEye)) > 0.95 });
    made.style.translate = `${30 * dot(way, right)}px ${-30 * dot(way, up)}px`;
    made.style.opacity = dot(way, toEye) < -0.1 ? 0.45 : 1;
    return made;
  }));
  const pixelsPerMm = (stage.clientHeight / 2) * (state.zoom / side);
  byId("tags").replaceChildren(...state.parts.flatMap(({ points, tags = [] }) => tags.map((textContent, at) => {
    const place = points.map((column, c) => column[at] - state.middle[c] - (centre[c] * side) / state.zoom);
    const made = element("span", { textContent });
    made.style.translate = `${pixelsPerMm * dot(place, right)}px ${-pixelsPerMm * dot(place, up)}px`;
    return made;
  })));
  const power = 10 ** Math.floor(Math.log10(150 / pixelsPerMm));
  const length = [5, 2, 1].map((step) => step * power).find((mm) => mm * pixelsPerMm <= 150);
  byId("ruler").style.width = `${length * pixelsPerMm}px`;
  byId("ruler").textContent = `${+length.toPrecision(1)} mm`;
}

function showColourBar(colouring) {
  byId("colour-bar").hidden = !colouring?.ramp;
  if (!colouring?.ramp) return;
  byId("colour-title").textContent = colouring.title;
  byId("ramp").style.background = `linear-gradient(to right, ${colouring.ramp.map(css)})`;
  byId("ticks").replaceChildren(...colouring.ticks.map((textContent) => element("span", { textContent })));
}

function showValue({ points: [point] }) {
  const place = `LPS ${[point.x, point.y, point.z].map((x) => x.toFixed(1)).join(", ")} mm`;
  byId("readout").textContent = [...state.parts[point.curveNumber].lines(point.pointNumber), place].join("\n");
}

function fill(select, texts, chosen) {
  select.replaceChildren(...texts.map((text) => new Option(text)));
  select.selectedIndex = Math.max(texts.indexOf(chosen), 0);
  if (select.parentElement) select.parentElement.hidden = texts.length < 2;
}

function choose() {
  const specimen = data.specimens[byId("specimen").selectedIndex];
  fill(byId("colouring"), specimen.maps.map((id) => data.colourings[id].title), byId("colouring").value);
  const parts = [...specimen.meshes, ...specimen.marks];
  byId("parts").replaceChildren(...(parts.length > 1 ? parts : []).map(({ name, covers }) => {
    if (!state.styles.has(name)) state.styles.set(name, covers ? "see-through" : "solid");
    const select = element("select", { onchange: () => { state.styles.set(name, select.value); draw(); } });
    fill(select, Object.keys(OPACITY), state.styles.get(name));
    return element("label", {}, name, select);
  }));
  byId("readout").textContent = "";
  return draw();
}

function addSliders() {
  let waiting = false;
  data.modes.forEach(({ title, caption }, mode) => {
    const shown = element("output", { textContent: "0.0" });
    const slider = element("input", { type: "range", min: -3, max: 3, step: 0.1, value: 0 });
    slider.oninput = () => {
      state.weights[mode] = slider.valueAsNumber;
      shown.textContent = slider.valueAsNumber.toFixed(1);
      if (!waiting) requestAnimationFrame(() => { waiting = false; draw(); });
      waiting = true;
    };
    byId("sliders").append(element("label", {}, `${title}, ${caption}`, slider, shown));
  });
}

// A name in a table opens its specimen.
function linkNames() {
  const titles = data.specimens.map(({ title }) => title);
  for (const cell of document.querySelectorAll("[data-case]")) {
    const index = titles.indexOf(cell.dataset.case);
    if (index < 0) continue;
    const onclick = () => { byId("specimen").selectedIndex = index; choose(); };
    cell.replaceChildren(element("a", { href: "#viewer", textContent: cell.textContent, onclick }));
  }
}

async function start() {
  fill(byId("specimen"), data.specimens.map(({ title, caption }) => (caption ? `${title}: ${caption}` : title)));
  fill(byId("view"), data.views.map(({ name }) => name), data.view);
  byId("specimen").onchange = choose;
  byId("colouring").onchange = draw;
  byId("view").onchange = byId("reset").onclick = () => { look(); draw(); };
  addSliders();
  linkNames();
  look();
  await choose();
  stage.on("plotly_relayouting", followCamera);
  stage.on("plotly_relayout", followCamera);
  stage.on("plotly_hover", showValue);
  stage.on("plotly_unhover", () => (byId("readout").textContent = ""));
  byId("viewer").setAttribute("aria-busy", "false");
}

// Compiling the shaders is the slowest step, so the rest of the page comes first.
addEventListener("load", () => setTimeout(start));
