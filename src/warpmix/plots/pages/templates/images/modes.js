// A template moved along its modes. `modes.py` prepares the data.

const element = (id) => document.getElementById(id);
const { groups, steps } = JSON.parse(element("mode-data").textContent);

function show() {
  const { names, frames } = groups[element("mode-class").selectedIndex];
  const step = element("mode-step").value;
  element("mode-sd").value = element("mode-step").ariaValueText = `${steps[step]}`.replace("-", "−");
  [...element("mode-pictures").children].forEach((figure, mode) => {
    figure.hidden = mode >= frames.length;
    if (figure.hidden) return;
    figure.querySelector("img").src = frames[mode][step];
    figure.querySelector("figcaption").textContent = `${names[mode]} of the variance of shape`;
  });
}

element("modes").addEventListener("input", show);
show();
