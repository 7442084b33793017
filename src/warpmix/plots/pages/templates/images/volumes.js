// Three planes through two volumes, which cross at one point. `volumes.py` prepares the data.

const viewer = document.getElementById("volumes");
const volumes = JSON.parse(document.getElementById("volume-data").textContent);
const sliders = [...viewer.querySelectorAll("input")];

// Plane i holds axis i of (z, y, x) still. These axes run down it and across it; z runs upwards.
const PLANES = [[1, 2], [0, 2], [0, 1]];
const upright = (axis, fraction) => (axis === 0 ? 1 - fraction : fraction);
const sizeOf = (axis) => Number(sliders[axis].max) + 1;
const fractionOf = (axis) => (sliders[axis].valueAsNumber + 0.5) / sizeOf(axis);

// A volume comes as one picture of its slices, in rows of `columns`.
async function unpack(volume) {
  const sheet = Object.assign(new Image(), { src: volume.src });
  await sheet.decode();
  const context = new OffscreenCanvas(sheet.width, sheet.height).getContext("2d");
  context.drawImage(sheet, 0, 0);
  const pixels = new Uint32Array(context.getImageData(0, 0, sheet.width, sheet.height).data.buffer);
  const [, height, width] = volume.shape;
  volume.at = ([z, y, x]) =>
    pixels[(Math.floor(z / volume.columns) * height + y) * sheet.width + (z % volume.columns) * width + x];
}

function drawPlane(canvas, volume, still) {
  const [down, across] = PLANES[still];
  const [height, width] = [volume.shape[down], volume.shape[across]];
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  const voxel = volume.shape.map((size, axis) => Math.floor(size * fractionOf(axis)));
  for (let row = 0; row < height; row++) {
    voxel[down] = down === 0 ? height - 1 - row : row;
    for (let column = 0; column < width; column++) {
      voxel[across] = column;
      pixels[row * width + column] = volume.at(voxel);
    }
  }
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
  canvas.parentNode.style.setProperty("--down", `${100 * upright(down, fractionOf(down))}%`);
  canvas.parentNode.style.setProperty("--across", `${100 * fractionOf(across)}%`);
}

function draw() {
  for (const slider of sliders) slider.nextElementSibling.value = slider.value;
  for (const row of viewer.querySelectorAll(".volume")) {
    const volume = volumes[row.querySelector("select").selectedIndex];
    row.querySelectorAll("canvas").forEach((canvas, still) => drawPlane(canvas, volume, still));
  }
}

function moveTo(event, plane, still) {
  const box = plane.getBoundingClientRect();
  const fractions = [(event.clientY - box.top) / box.height, (event.clientX - box.left) / box.width];
  PLANES[still].forEach((axis, i) => (sliders[axis].value = Math.floor(sizeOf(axis) * upright(axis, fractions[i]))));
  draw();
}

await Promise.all(volumes.map(unpack));
viewer.querySelectorAll(".plane").forEach((plane, i) => {
  plane.addEventListener("pointerdown", (event) => {
    plane.setPointerCapture(event.pointerId);
    moveTo(event, plane, i % 3);
  });
  plane.addEventListener("pointermove", (event) => event.buttons && moveTo(event, plane, i % 3));
});
viewer.addEventListener("input", draw);
draw();
viewer.hidden = false;
