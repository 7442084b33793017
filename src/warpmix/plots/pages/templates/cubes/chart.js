// Spectra that can be zoomed and read off.

const MARGIN = { top: 14, bottom: 42, right: 14 };
const LETTER = 7.2; // The width of a figure, in pixels.
const LEAST_DRAG = 6;
const MOST_READINGS = 18;

// The index of the value nearest `target`.
function nearest(values, target) {
  let best = 0;
  values.forEach((value, i) => {
    if (!(Math.abs(values[best] - target) <= Math.abs(value - target)) && !Number.isNaN(value)) best = i;
  });
  return best;
}

function extent(values) {
  const finite = values.filter(Number.isFinite);
  return finite.length ? [Math.min, Math.max].map((pick) => finite.reduce((a, b) => pick(a, b))) : [0, 0];
}

// A linear map from `low`..`high` to the pixels `from`..`to`, with round ticks.
function makeAxis([low, high], from, to, pixelsPerTick) {
  if (low === high) [low, high] = [low - 1, high + 1];
  const rough = ((high - low) * pixelsPerTick) / Math.max(1, Math.abs(to - from));
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  const first = Math.ceil(low / step);
  const tick = (_, n) => Number(((first + n) * step).toPrecision(12));
  return {
    ticks: Array.from({ length: Math.floor(high / step) - first + 1 }, tick),
    place: (value) => from + ((value - low) / (high - low)) * (to - from),
    valueAt: (pixel) => low + ((pixel - from) / (to - from)) * (high - low),
  };
}

// `axis` has `band`, `gaps`, `falling`, `decimals`, `units` and the labels. Each of `curves` has `mean`,
// `marks`, `name` and `colour`, and if it can be `lit`, `label` and `spread`. `range` is null, or the part to show.
class Chart {
  constructor(svg, readout, onZoom) {
    Object.assign(this, { svg, readout, onZoom, dragFrom: null, hasDragged: false });
    svg.addEventListener("pointerdown", (event) => {
      [this.dragFrom, this.hasDragged] = [this.pointer(event).x, false];
      svg.setPointerCapture(event.pointerId);
    });
    svg.addEventListener("pointerup", (event) => this.endDrag(this.pointer(event).x));
    svg.addEventListener("pointercancel", () => (this.dragFrom = null));
    svg.addEventListener("pointermove", (event) => this.follow(this.pointer(event).x));
    svg.addEventListener("pointerleave", () => this.follow(null));
    svg.addEventListener("dblclick", () => onZoom(null));
  }

  draw({ axis, curves, layout, range, lit }) {
    Object.assign(this, { axis, curves, lit });
    const [low, high] = range ?? extent(axis.band);
    const inRange = (curve) => curve.filter((_, i) => low <= axis.band[i] && axis.band[i] <= high);
    const centre = (band) => {
      const known = curves.map(({ mean }) => mean[band]).filter(Number.isFinite);
      return layout === "differences" ? known.reduce((a, b) => a + b, 0) / known.length : 0;
    };
    const baseline = axis.band.map((_, band) => centre(band));
    this.values = curves.map(({ mean }) => mean.map((value, band) => value - baseline[band]));
    const extents = this.values.map((curve) => extent(inRange(curve)));
    const room = 1.25 * Math.max(...extents.map(([least, most]) => most - least)) || 1;
    const offsets = extents.map(([least], i) => (layout === "stacked" ? -least - i * room : 0));
    this.tops = extents.map(([, most], i) => most + offsets[i]);
    this.heights = this.values.map((curve, i) => curve.map((value) => value + offsets[i]));

    this.svg.replaceChildren();
    this.drawAxes([low, high], extent(extents.flatMap((ends, i) => ends.map((end) => end + offsets[i]))), layout);
    const order = curves.map((_, i) => i).sort((a, b) => (curves[a].label === lit) - (curves[b].label === lit));
    for (const i of order) this.drawCurve(i, layout === "stacked");
    this.cursor = this.add("rect", { class: "cursor", y: MARGIN.top, height: this.bottom - MARGIN.top, width: 0 });
    this.follow(this.pointerX ?? null);
  }

  drawAxes(range, heights, layout) {
    const { width, height } = this.svg.getBoundingClientRect();
    this.svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
    this.bottom = height - MARGIN.bottom;
    this.y = makeAxis(heights, this.bottom - 4, MARGIN.top + 10, 40);
    const yTicks = layout === "stacked" ? [] : this.y.ticks;
    const [left, right] = [30 + LETTER * Math.max(0, ...yTicks.map((tick) => `${tick}`.length)), width - MARGIN.right];
    this.x = this.axis.falling ? makeAxis(range, right, left, 60) : makeAxis(range, left, right, 60);
    Object.assign(this, { left, right, xs: this.axis.band.map(this.x.place) });
    for (const tick of yTicks) {
      this.add("path", { class: "rule", d: `M${left},${this.y.place(tick)}H${right}` });
      this.add("text", { class: "value", x: left - 6, y: this.y.place(tick) + 4 }, tick);
    }
    for (const tick of this.x.ticks) {
      this.add("path", { class: "rule", d: `M${this.x.place(tick)},${MARGIN.top}V${this.bottom + 4}` });
      this.add("text", { class: "band", x: this.x.place(tick), y: this.bottom + 18 }, tick);
    }
    const how = { stacked: ", stacked", differences: ", less their mean" }[layout] ?? "";
    this.add("text", { x: (left + right) / 2, y: this.bottom + 37 }, this.axis.xLabel);
    this.add("text", { transform: `translate(12,${this.bottom / 2}) rotate(-90)` }, this.axis.yLabel + how);
    const box = { x: left, y: 0, width: Math.max(1, right - left), height: this.bottom };
    this.plot = this.add("svg", { ...box, viewBox: Object.values(box).join(" ") });
  }

  drawCurve(i, isStacked) {
    const { colour, spread, marks, name, label } = this.curves[i];
    const curve = this.heights[i];
    const isLit = this.lit === label;
    const add = (tag, attributes, text) => this.add(tag, attributes, text, this.plot);
    const points = (run, sign) =>
      run.map((band) => `${this.xs[band].toFixed(1)},${this.y.place(curve[band] + (sign && sign * spread[band])).toFixed(1)}`);
    const runs = this.stretches(curve);
    if (isLit) {
      const outline = (run) => `M${[...points(run, -1), ...points(run, 1).reverse()].join("L")}Z`;
      add("path", { class: "spread", d: runs.map(outline).join(""), fill: colour });
    }
    const state = !this.lit ? "" : isLit ? "lit" : "dim";
    const d = runs.map((run) => `M${points(run, 0).join("L")}h0`).join("");
    add("path", { class: `spectrum ${state} ${curve.length === 1 ? "dot" : ""}`, d, stroke: colour });
    if (isStacked) {
      const beneath = curve.filter((_, band) => 0 <= this.xs[band] - this.left && this.xs[band] - this.left < LETTER * name.length);
      const top = beneath.some(Number.isFinite) ? extent(beneath)[1] : this.tops[i];
      add("text", { class: "name", x: this.left + 2, y: this.y.place(top) - 5 }, name);
    }
    const labelled = [];
    for (const band of isLit || isStacked ? marks.map((mark) => nearest(this.axis.band, mark)) : []) {
      const [x, y] = [this.xs[band], this.y.place(curve[band])];
      if (Number.isNaN(y)) continue;
      add("circle", { cx: x, cy: y, r: 3, fill: colour, stroke: "black" });
      if (labelled.some((other) => Math.abs(other - x) < 5 * LETTER)) continue;
      add("text", { class: "mark", x, y: y - 7 }, this.axis.band[band].toFixed(this.axis.decimals));
      labelled.push(x);
    }
  }

  // The runs of neighbouring bands in which a curve has values: a dead band is a gap.
  stretches(curve) {
    const runs = [[]];
    curve.forEach((value, band) => {
      if (Number.isNaN(value) || this.axis.gaps.includes(band)) runs.push([]);
      if (!Number.isNaN(value)) runs.at(-1).push(band);
    });
    return runs.filter((run) => run.length);
  }

  // The class whose curve passes near the pointer, or 0.
  classAt(event) {
    const { x, y } = this.pointer(event);
    const band = nearest(this.xs, x);
    const heights = this.heights.map((curve) => this.y.place(curve[band]));
    const i = nearest(heights, y);
    return Math.abs(heights[i] - y) < 20 ? this.curves[i].label : 0;
  }

  // Show the values at the band under the pointer, or the stretch that is being dragged over.
  follow(x) {
    this.pointerX = x;
    this.readout.hidden = x === null || x < this.left - LEAST_DRAG || x > this.right + LEAST_DRAG;
    this.cursor.setAttribute("width", 0);
    if (this.readout.hidden) return;
    const band = nearest(this.xs, x);
    const ends = this.dragFrom === null ? [this.xs[band] - 0.5, this.xs[band] + 0.5] : extent([this.dragFrom, x]);
    this.cursor.setAttribute("x", ends[0]);
    this.cursor.setAttribute("width", ends[1] - ends[0]);
    this.cursor.classList.toggle("dragged", this.dragFrom !== null);

    const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
    const position = `${this.axis.band[band].toFixed(this.axis.decimals)} ${this.axis.units}`;
    this.readout.replaceChildren(make("b", { textContent: position }));
    this.curves.forEach(({ name, colour, label }, i) => {
      if (i >= MOST_READINGS && this.lit !== label) return;
      const value = this.values[i][band];
      const row = make("div", { textContent: `${name}: ${Number.isNaN(value) ? "no data" : Number(value.toPrecision(4))}` });
      row.prepend(make("span", { className: "swatch", style: `background: ${colour}` }));
      this.readout.append(row);
    });
    const isOnLeft = x < (this.left + this.right) / 2;
    this.readout.style.left = `${x + (isOnLeft ? 14 : -14 - this.readout.offsetWidth)}px`;
  }

  endDrag(x) {
    const from = this.dragFrom;
    this.dragFrom = null;
    this.hasDragged = from !== null && Math.abs(x - from) >= LEAST_DRAG;
    if (this.hasDragged) this.onZoom(extent([from, x].map(this.x.valueAt)));
  }

  pointer(event) {
    const box = this.svg.getBoundingClientRect();
    return { x: event.clientX - box.left, y: event.clientY - box.top };
  }

  add(tag, attributes, text = "", parent = this.svg) {
    const shape = document.createElementNS(this.svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) shape.setAttribute(name, value);
    shape.textContent = text;
    return parent.appendChild(shape);
  }
}
