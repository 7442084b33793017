// The map and the spectra of a cube, for any number of classes. `viewer.py` prepares the data.

const element = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const data = JSON.parse(element("data").textContent);
const [height, width] = data.shape;
const chosen = data.levels.find((level) => level.isChosen);

const maps = await unpack(data.maps);

// The rows of a version are, for each level in turn, its classes' means and then their spreads.
let firstRow = 0;
data.levels.forEach((level, i) => {
  Object.assign(level, { firstRow, labels: maps.subarray(i * height * width, (i + 1) * height * width) });
  firstRow += 2 * level.k;
});

// Classes count from 1; 0 is none. A class is lit while it is pointed at, or once it is clicked.
let level = chosen;
let pointed = 0;
let pinned = 0;
const lit = () => pointed || pinned;
const { chart, draw: drawSpectra } = await explore(element("spectra"), data.spectra, (rowOf) => ({
  curves: level.present.map((i) => ({
    label: i + 1,
    name: level.names[i] || `Class ${i + 1}`,
    colour: data.colours[i],
    marks: level.marks[i],
    mean: rowOf(level.firstRow + i),
    spread: rowOf(level.firstRow + level.k + i),
  })),
  lit: lit(),
}));

function drawMap() {
  const image = new ImageData(width, height);
  const bytes = (colour, isDim) => {
    const channels = colour.match(/\w\w/g).map((hex) => parseInt(hex, 16));
    return [...channels.map((value) => (isDim ? 215 + 0.15 * value : value)), 255];
  };
  const colours = [...data.colours, data.unknown].map((colour, i) => bytes(colour, lit() && lit() !== i + 1));
  const palette = new Uint32Array(Uint8Array.from([0, 0, 0, 0, ...colours.flat()]).buffer);
  const pixels = new Uint32Array(image.data.buffer);
  level.labels.forEach((label, i) => (pixels[i] = palette[Math.min(label, colours.length)]));
  element("map").getContext("2d").putImageData(image, 0, 0);
}

function draw() {
  drawMap();
  drawSpectra();
  for (const button of all("button[data-class]")) button.ariaPressed = lit() === Number(button.dataset.class);
  for (const row of all("tr[data-class]")) row.classList.toggle("lit", lit() === Number(row.dataset.class));
}

// Pointing at `target` lights the class that `classAt` finds there; a click keeps it lit or lets it go.
function lightFrom(target, classAt) {
  const point = (label) => {
    if (label === pointed) return;
    pointed = label;
    draw();
  };
  target.addEventListener("pointermove", (event) => event.buttons || point(classAt(event)));
  target.addEventListener("pointerleave", () => point(0));
  target.addEventListener("click", (event) => {
    if (target === chart.svg && chart.hasDragged) return;
    const label = classAt(event);
    [pinned, pointed] = [label === pinned ? 0 : label, 0];
    draw();
  });
}

function classOnMap(event) {
  const box = element("map").getBoundingClientRect();
  const row = Math.floor(((event.clientY - box.top) / box.height) * height);
  const label = level.labels[row * width + Math.floor(((event.clientX - box.left) / box.width) * width)];
  return label <= level.k ? label : 0;
}

function show(next) {
  level = next;
  pointed = pinned = 0;
  element("k").value = data.levels.indexOf(level);
  element("k-value").value = element("k").ariaValueText = level.k;
  element("k-chosen").disabled = level === chosen;
  for (const part of all("[data-k]")) part.hidden = Number(part.dataset.k) !== level.k;
  document.body.classList.toggle("other-k", level !== chosen);
  draw();
}

for (const heading of all(".of-chosen > h2")) {
  const textContent = `Worked out for ${chosen.k} ${chosen.k === 1 ? "class" : "classes"}: go back to that map`;
  const back = Object.assign(document.createElement("button"), { className: "back", textContent });
  back.addEventListener("click", () => show(chosen));
  heading.after(back);
}
for (const row of all("[data-step-to]")) {
  const target = data.levels.find(({ k }) => k === Number(row.dataset.stepTo));
  if (target) row.addEventListener("click", () => (show(target), element("viewer").scrollIntoView()));
}
element("k").addEventListener("input", () => show(data.levels[element("k").value]));
element("k-chosen").addEventListener("click", () => show(chosen));
element("opacity").addEventListener("input", (event) => (element("map").style.opacity = event.target.value));
lightFrom(chart.svg, (event) => chart.classAt(event));
lightFrom(element("map"), classOnMap);
for (const part of all("[data-class]")) lightFrom(part, () => Number(part.dataset.class));
show(chosen);
