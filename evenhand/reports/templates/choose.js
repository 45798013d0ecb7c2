// One choice at a time, such as a point of the front.
//   data-choose="KEY"        chooses KEY on a click or Enter, and has the class "chosen" while it is
//   data-shown-for="KEY"     is hidden unless KEY is chosen; write `hidden` on all but the first choice's
//   <select data-chooser>    and <input type="range" data-chooser> choose their value
const all = (selector) => document.querySelectorAll(selector);

function choose(key) {
  all("[data-shown-for]").forEach((part) => part.toggleAttribute("hidden", part.dataset.shownFor !== key));
  all("[data-choose]").forEach((part) => part.classList.toggle("chosen", part.dataset.choose === key));
  all("[data-chooser]").forEach((input) => (input.value = key));
}

all("[data-choose]").forEach((part) => {
  part.addEventListener("click", () => choose(part.dataset.choose));
  part.addEventListener("keydown", (event) => event.key === "Enter" && choose(part.dataset.choose));
});
all("[data-chooser]").forEach((input) => input.addEventListener("input", () => choose(input.value)));
if (document.body.dataset.choice) choose(document.body.dataset.choice);

// <span data-folder> in a command becomes the page's own folder, so that the command works from anywhere.
if (location.protocol === "file:") {
  const folder = decodeURIComponent(new URL(".", location).pathname).replace(/\/$/, "");
  const quoted = /^[\w@%+=:,./-]+$/.test(folder) ? folder : `'${folder.replaceAll("'", `'\\''`)}'`;
  all("[data-folder]").forEach((part) => (part.textContent = quoted));
  all("[data-without-folder]").forEach((part) => part.remove());
}

addEventListener("beforeprint", () => all("details").forEach((part) => (part.open = true)));
