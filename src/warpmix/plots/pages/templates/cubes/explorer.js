// A chart with its controls, as the macro `chart` lays them out. `charts.py` prepares the data.

const MISSING = 2 ** 16 - 1;

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint16Array(await new Response(stream).arrayBuffer());
}

// `versions` are such as before and after preprocessing. `contentOf` is given a function that returns a row
// of the current version, and says what to draw: the `curves`, and which is `lit`.
async function explore(root, versions, contentOf) {
  for (const version of versions) version.curves = await unpack(version.curves);
  const part = (name) => root.querySelector(`.${name}`);
  const version = () => versions[part("version").selectedIndex];
  const chart = new Chart(root.querySelector("svg"), part("readout"), zoomTo);
  let range = null;

  function rowOf(row) {
    const { rows, band, curves, lows, scales } = version();
    const curve = rows[row];
    const decode = (value) => (value === MISSING ? NaN : lows[curve] + value * scales[curve]);
    return Array.from(curves.subarray(curve * band.length, (curve + 1) * band.length), decode);
  }

  function draw() {
    chart.draw({ axis: version(), layout: part("layout").value, range, ...contentOf(rowOf) });
  }

  // A range that holds no two bands is widened until it does.
  function zoomTo(ends) {
    const { band, decimals } = version();
    range = ends;
    if (ends && band.filter((position) => ends[0] <= position && position <= ends[1]).length < 2) {
      const middle = nearest(band, (ends[0] + ends[1]) / 2);
      range = extent(band.slice(Math.max(0, middle - 1), middle + 2));
    }
    [part("from").value, part("to").value] = (range ?? extent(band)).map((end) => end.toFixed(decimals));
    part("zoom-out").disabled = !range;
    draw();
  }

  const zoomAsTyped = () => zoomTo(extent([part("from").valueAsNumber, part("to").valueAsNumber]));
  part("from").addEventListener("change", zoomAsTyped);
  part("to").addEventListener("change", zoomAsTyped);
  part("layout").addEventListener("input", draw);
  part("version").addEventListener("input", () => zoomTo(range));
  part("zoom-out").addEventListener("click", () => zoomTo(null));
  window.addEventListener("resize", draw);
  zoomTo(null);
  return { chart, draw };
}

// A chart that brings its own data stands alone.
for (const script of document.querySelectorAll(".explorer > script")) {
  const { spectra, names, colours } = JSON.parse(script.textContent);
  const curvesOf = (rowOf) => names.map((name, i) => ({ name, colour: colours[i], mean: rowOf(i), marks: [] }));
  await explore(script.parentNode, spectra, (rowOf) => ({ curves: curvesOf(rowOf), lit: 0 }));
}
