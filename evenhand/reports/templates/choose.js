// One choice at a time, such as a point of the front. The address ends in #choice-KEY, so links and Back keep it.
//   <a href="#choice-KEY" data-choose="KEY">   chooses KEY, and has aria-current while it is chosen
//   data-shown-for="KEY"                       is hidden unless KEY is chosen
//   <select data-chooser>, and a slider too,   choose their value
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const dots = all("svg [data-choose]");
const labelOf = (key) => dots.find((dot) => dot.dataset.choose === key)?.getAttribute("aria-label") ?? key;

function show(key) {
  all("[data-shown-for]").forEach((part) => part.toggleAttribute("hidden", part.dataset.shownFor !== key));
  all("[data-choose]").forEach((link) =>
    link.dataset.choose === key ? link.setAttribute("aria-current", "true") : link.removeAttribute("aria-current"),
  );
  // The chart is one stop for the Tab key, and the arrow keys move within it.
  const stop = dots.find((dot) => dot.dataset.choose === key) ?? dots[0];
  dots.forEach((dot) => dot.setAttribute("tabindex", dot === stop ? 0 : -1));
  all("[data-chooser]").forEach((input) => (input.value = key));
  all("input[data-chooser]").forEach((slider) => slider.setAttribute("aria-valuetext", labelOf(key)));
}

function choose(key) {
  if (location.hash !== `#choice-${key}`) history.pushState(null, "", `#choice-${key}`);
  show(key);
  document.querySelector("[role=status]").textContent = `Now showing: ${labelOf(key)}`;
}

function showWhatTheAddressNames() {
  const anchor = all(".anchor").find((it) => `#${it.id}` === location.hash);
  show(anchor ? anchor.id.replace("choice-", "") : document.body.dataset.choice);
}

function centreOf(dot) {
  const box = dot.querySelector(".dot").getBoundingClientRect();
  return { x: box.x + box.width / 2, y: box.y + box.height / 2 };
}

// Dots overlap, so a click goes to the nearest centre and not to whichever dot is on top.
function nearestDot({ clientX, clientY }) {
  const distances = dots.map(centreOf).map(({ x, y }) => Math.hypot(x - clientX, y - clientY));
  return dots[distances.indexOf(Math.min(...distances))];
}

function neighbourOf(dot, step) {
  const inOrder = [...dots].sort((first, second) => centreOf(first).x - centreOf(second).x);
  return inOrder[inOrder.indexOf(dot) + step] ?? dot;
}

all("[data-choose]").forEach((link) =>
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    choose((dots.includes(link) && event.detail ? nearestDot(event) : link).dataset.choose);
  }),
);
dots.forEach((dot) =>
  dot.addEventListener("keydown", (event) => {
    const step = { " ": 0, ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
    if (step === undefined || event.altKey) return;
    event.preventDefault();
    const next = neighbourOf(dot, step);
    choose(next.dataset.choose);
    next.focus();
  }),
);
all("[data-chooser]").forEach((input) => {
  input.addEventListener("input", () => show(input.value));
  input.addEventListener("change", () => choose(input.value));
});
showWhatTheAddressNames();
for (const event of ["popstate", "hashchange", "pageshow"]) addEventListener(event, showWhatTheAddressNames);

// <span data-folder> in a command becomes the page's own folder, so that the command works from anywhere.
if (location.protocol === "file:") {
  const folder = decodeURIComponent(new URL(".", location).pathname).replace(/\/$/, "");
  const quoted = /^[\w@%+=:,./-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", `'\\''`)}'`;
  all("[data-folder]").forEach((part) => (part.textContent = quoted));
  all("[data-without-folder]").forEach((part) => part.remove());
}

addEventListener("beforeprint", () => all("details").forEach((part) => (part.open = true)));
