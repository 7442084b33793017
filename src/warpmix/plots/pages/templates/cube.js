// The label map and the class spectra of a cube. `cube_viewer.py` prepares the data.

const element = (id) => document.getElementById(id);
const data = JSON.parse(element("data").textContent);
const [height, width] = data.shape;
const bands = data.band.length;

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint16Array(await new Response(stream).arrayBuffer());
}
const [maps, packedCurves] = await Promise.all([unpack(data.maps), unpack(data.curves)]);

// The curves are the spectra of each K in turn, then the chosen K's lower and upper spreads.
let position = 0;
function nextCurves(count) {
  const decode = (value) => (value === data.missing ? NaN : data.low + value * data.unit);
  const next = () => Array.from(packedCurves.subarray(position, (position += bands)), decode);
  return Array.from({ length: count }, next);
}
const models = data.ks.map((k, i) => ({
  k,
  shares: data.shares[i],
  labels: maps.subarray(i * height * width, (i + 1) * height * width),
  spectra: nextCurves(k),
}));
const [lower, upper] = [nextCurves(data.chosen), nextCurves(data.chosen)];

// Classes count from 1; 0 is none. A class is lit while it is pointed at, or once it is clicked.
let model;
let pointed = 0;
let pinned = 0;
let classNear = () => 0;
const lit = () => pointed || pinned;

function drawMap() {
  const context = element("map").getContext("2d");
  const image = context.createImageData(width, height);
  const colours = data.colours.map((colour, i) => {
    const [red, green, blue] = colour.match(/\w\w/g).map((hex) => parseInt(hex, 16));
    return !lit() || lit() === i + 1 ? [red, green, blue, 255] : [255, 255, 255, 150];
  });
  const palette = new Uint32Array(Uint8Array.from([0, 0, 0, 0, ...colours.flat()]).buffer);
  const pixels = new Uint32Array(image.data.buffer);
  model.labels.forEach((label, i) => (pixels[i] = palette[label]));
  context.putImageData(image, 0, 0);
}

function addShape(tag, attributes, text = "") {
  const shape = document.createElementNS(element("spectra").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
  shape.textContent = text;
  element("spectra").append(shape);
}

// A linear map from the range of `values` to the pixels `from`..`to`, with round ticks.
function makeAxis(values, from, to, pixelsPerTick) {
  const finite = values.filter(Number.isFinite);
  let [low, high] = [Math.min, Math.max].map((pick) => finite.reduce((a, b) => pick(a, b)));
  if (low === high) [low, high] = [low - 1, high + 1];
  const rough = ((high - low) * pixelsPerTick) / Math.abs(to - from);
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  const ticks = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) ticks.push(Number((n * step).toPrecision(12)));
  return { ticks, place: (value) => from + ((value - low) / (high - low)) * (to - from) };
}

function drawAxes(curves) {
  const box = element("spectra").getBoundingClientRect();
  const [top, bottom, right] = [8, box.height - 42, box.width - 16];
  const y = makeAxis(curves.flat(), bottom - 4, top, 40);
  const left = 30 + 7.5 * Math.max(1, ...y.ticks.map((tick) => String(tick).length));
  const x = data.falling ? makeAxis(data.band, right, left, 50) : makeAxis(data.band, left, right, 50);
  const centred = { "text-anchor": "middle" };
  for (const tick of y.ticks) {
    addShape("path", { class: "rule", d: `M${left},${y.place(tick)}H${right}` });
    addShape("text", { x: left - 6, y: y.place(tick) + 4, "text-anchor": "end" }, tick);
  }
  for (const tick of x.ticks) {
    addShape("path", { class: "rule", d: `M${x.place(tick)},${top}V${bottom + 4}` });
    addShape("text", { class: "band", x: x.place(tick), y: bottom + 18, ...centred }, tick);
  }
  addShape("text", { x: (left + right) / 2, y: bottom + 37, ...centred }, data.xLabel);
  addShape("text", { transform: `translate(12,${bottom / 2}) rotate(-90)`, ...centred }, data.yLabel);
  return [data.band.map(x.place), y.place];
}

function nearest(values, target) {
  const gaps = values.map((value) => (Number.isNaN(value) ? Infinity : Math.abs(value - target)));
  return gaps.indexOf(Math.min(...gaps));
}

// The stretches of neighbouring bands in which a curve has values.
function stretches(curve) {
  const runs = [[]];
  curve.forEach((value, band) => (Number.isNaN(value) ? runs.push([]) : runs.at(-1).push(band)));
  return runs.filter((run) => run.length);
}

function drawSpectra() {
  const overall = (band) => model.spectra.reduce((sum, s, i) => sum + (s[band] || 0) * model.shares[i], 0);
  const baseline = data.band.map((_, band) => (element("centre").checked ? overall(band) : 0));
  const shift = (curve) => curve.map((value, band) => value - baseline[band]);
  const spectra = model.spectra.map(shift);

  element("spectra").replaceChildren();
  const [xs, toY] = drawAxes(spectra);
  const points = (curve, run) => run.map((band) => `${xs[band].toFixed(1)},${toY(curve[band]).toFixed(1)}`);
  const dot = (x, value, fill) => addShape("circle", { cx: x, cy: toY(value), r: 4, fill, stroke: "black" });
  const line = (curve, i) => {
    const d = stretches(curve).map((run) => `M${points(curve, run).join("L")}h0`);
    const state = !lit() ? "" : lit() === i + 1 ? "lit" : "dim";
    const dotted = bands === 1 ? "stroke-width: 10; stroke-linecap: round" : "";
    addShape("path", { class: `spectrum ${state}`, d: d.join(""), stroke: data.colours[i], style: dotted });
  };
  spectra.forEach((curve, i) => i + 1 === lit() || line(curve, i));

  if (lit()) {
    const i = lit() - 1;
    line(spectra[i], i);
    if (model.k === data.chosen) {
      const [below, above] = [shift(lower[i]), shift(upper[i])];
      const outline = (run) => `M${[...points(below, run), ...points(above, run).reverse()].join("L")}Z`;
      addShape("path", { class: "spread", d: stretches(below).map(outline).join(""), fill: data.colours[i] });
      const known = data.band.map((value, band) => (Number.isNaN(spectra[i][band]) ? NaN : value));
      for (const band of data.marks[i].map((mark) => nearest(known, mark))) {
        dot(xs[band], spectra[i][band], data.colours[i]);
      }
    }
  }
  classNear = (x, y) => {
    const band = nearest(xs, x);
    const heights = spectra.map((curve) => toY(curve[band]));
    const i = nearest(heights, y);
    return Math.abs(heights[i] - y) < 20 ? i + 1 : 0;
  };
}

function draw() {
  drawMap();
  drawSpectra();
  [...element("legend").children].forEach((chip, i) => (chip.ariaPressed = lit() === i + 1));
}

// Pointing at `target` lights the class that `classAt` finds there; a click keeps it lit or lets it go.
function lightFrom(target, classAt) {
  const find = (event) => {
    const box = target.getBoundingClientRect();
    return classAt(event.clientX - box.left, event.clientY - box.top, box) ?? 0;
  };
  const point = (label) => {
    if (label === pointed) return;
    pointed = label;
    draw();
  };
  target.addEventListener("pointermove", (event) => point(find(event)));
  target.addEventListener("pointerleave", () => point(0));
  target.addEventListener("click", (event) => {
    const label = find(event);
    [pinned, pointed] = [label === pinned ? 0 : label, 0];
    draw();
  });
}

function makeChip(share, i) {
  const chip = document.createElement("button");
  const swatch = Object.assign(document.createElement("span"), { className: "swatch" });
  swatch.style.background = data.colours[i];
  chip.append(swatch, `${i + 1} · ${share > 0 && share < 0.0005 ? "<0.1" : (100 * share).toFixed(1)}%`);
  lightFrom(chip, () => i + 1);
  return chip;
}

function showModel() {
  model = models[element("k").value];
  pointed = pinned = 0;
  element("k-value").value = element("k").ariaValueText = model.k;
  element("k-chosen").disabled = model.k === data.chosen;
  element("legend").replaceChildren(...model.shares.map(makeChip));
  draw();
}

function showChosen() {
  element("k").value = data.ks.indexOf(data.chosen);
  showModel();
}

element("k").addEventListener("input", showModel);
element("k-chosen").addEventListener("click", showChosen);
element("centre").addEventListener("input", drawSpectra);
element("opacity").addEventListener("input", (event) => (element("map").style.opacity = event.target.value));
window.addEventListener("resize", drawSpectra);
lightFrom(element("spectra"), (x, y) => classNear(x, y));
lightFrom(element("map"), (x, y, box) => {
  const [row, column] = [(y / box.height) * height, (x / box.width) * width].map(Math.floor);
  return model.labels[row * width + column];
});
showChosen();
