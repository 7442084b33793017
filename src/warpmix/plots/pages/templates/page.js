// What every page does: it links to the files beside it, if they are there, and unfolds to be printed.

// A page that was mailed alone cannot load its probe, and the names of its files stay text.
function loads(path) {
  const sheet = path.endsWith(".css");
  const probe = document.createElement(sheet ? "link" : "img");
  return new Promise((resolve) => {
    Object.assign(probe, { onload: () => resolve(true), onerror: () => resolve(false) });
    Object.assign(probe, sheet ? { rel: "stylesheet", href: path } : { src: path });
    if (sheet) document.head.append(probe);
  });
}

// The index lists the reports in a style sheet: unlike JSON, a file:// page may load it; unlike a script, it cannot run.
function linkNeighbours(nav) {
  const listed = getComputedStyle(document.documentElement).getPropertyValue("--reports");
  const reports = JSON.parse(decodeURIComponent(listed.trim().slice(1, -1)));
  const own = reports.find(({ name }) => name === nav.dataset.name);
  const link = (href, textContent) => Object.assign(document.createElement("a"), { href, textContent });
  nav.append(link("../report.html", "All results"));
  const siblings = reports.filter((other) => other !== own && other.family === own?.family);
  if (siblings.length) nav.append(Object.assign(document.createElement("span"), { textContent: "Same data:" }));
  nav.append(...siblings.map(({ name }) => link(`../${encodeURIComponent(name)}/report.html`, name)));
}

function listContents(nav) {
  for (const heading of document.querySelectorAll("main > section[id] > h2")) {
    const href = `#${heading.parentNode.id}`;
    nav.append(Object.assign(document.createElement("a"), { href, textContent: heading.textContent }));
  }
}

// On paper nothing is folded away, and a PDF may be mailed, so it links to no file.
window.addEventListener("beforeprint", () => {
  const folded = document.querySelectorAll("details:not([open])");
  const links = document.querySelectorAll("a[data-href][href]");
  const arrange = (isPrinting) => {
    for (const details of folded) details.open = isPrinting;
    for (const link of links) isPrinting ? link.removeAttribute("href") : (link.href = link.dataset.href);
  };
  arrange(true);
  window.addEventListener("afterprint", () => arrange(false), { once: true });
});

const neighbours = document.getElementById("neighbours");
if (neighbours) listContents(document.getElementById("contents"));
const isAtHome = await loads(document.body.dataset.probe);
if (isAtHome) for (const link of document.querySelectorAll("a[data-href]")) link.href = link.dataset.href;
if (isAtHome && neighbours && (await loads("../reports.css"))) linkNeighbours(neighbours);
document.body.classList.add(isAtHome ? "home" : "alone");
