// The controls of a report of images. `image_viewer.py` prepares the data.

const element = (id) => document.getElementById(id);
const { alignment, modes, steps } = JSON.parse(element("data").textContent);

const buttons = alignment.examples.map((example) => {
  const button = Object.assign(document.createElement("button"), { title: example.name });
  button.append(Object.assign(new Image(), { src: example.original, alt: example.name, className: "pixels" }));
  button.addEventListener("click", () => showExample(example));
  return button;
});

function showExample(example) {
  element("original").src = element("under-grid").src = example.original;
  element("aligned").src = example.aligned;
  element("its-template").src = alignment.templates[example.group];
  element("grid").setAttribute("d", example.grid);
  element("example-name").textContent = example.name;
  buttons.forEach((button, i) => (button.ariaPressed = alignment.examples[i] === example));
}

function showWipe() {
  element("comparison").style.setProperty("--wipe", `${element("wipe").value}%`);
}

function showModes() {
  const { names, frames } = modes[element("mode-class").value];
  const step = element("mode-step").value;
  element("mode-sd").value = element("mode-step").ariaValueText = `${steps[step]} sd`.replace("-", "−");
  [...element("mode-pictures").children].forEach((figure, mode) => {
    figure.hidden = mode >= frames.length;
    if (figure.hidden) return;
    figure.querySelector("img").src = frames[mode][step];
    figure.querySelector("figcaption").textContent = `${names[mode]} of the variance`;
  });
}

element("examples").append(...buttons);
element("wipe").addEventListener("input", showWipe);
showExample(alignment.examples[0]);
showWipe();

if (modes.length) {
  element("mode-class").addEventListener("input", showModes);
  element("mode-step").addEventListener("input", showModes);
  showModes();
}
