// An image, its aligned version and the divider between them. `alignment.py` prepares the data.

const element = (id) => document.getElementById(id);
const { templates, examples } = JSON.parse(element("alignment-data").textContent);
let shown = examples[0];

const buttons = examples.map((example) => {
  const button = Object.assign(document.createElement("button"), { title: example.name });
  button.append(Object.assign(new Image(), { src: example.given, alt: example.name, className: "pixels" }));
  button.addEventListener("click", () => show(example));
  return button;
});

function show(example) {
  shown = example;
  element("given").src = example.given;
  element("aligned").src = example.aligned;
  element("beneath").src = element("against").selectedIndex ? example.given : templates[example.group];
  element("other-side").textContent = element("against").value;
  element("grid").setAttribute("d", example.grid.map((line) => `M${line.join(" ")}`).join(""));
  element("example-name").textContent = example.name;
  buttons.forEach((button, i) => (button.ariaPressed = examples[i] === example));
}

// The slider lies unseen over the picture, so the mouse, a finger and the keyboard all move the divider.
function moveDivider() {
  element("comparison").style.setProperty("--wipe", `${element("wipe").value}%`);
}

element("examples").append(...buttons);
element("wipe").addEventListener("input", moveDivider);
element("against").addEventListener("input", () => show(shown));
show(shown);
moveDivider();
