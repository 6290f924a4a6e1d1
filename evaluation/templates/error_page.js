const POSTS_A_PAGE = 50;

const form = document.querySelector("#filters");
const fields = form.elements;
const pagers = document.querySelectorAll(".pager");
const cases = [...document.querySelector("#cases").content.children].map((article) => ({
  article,
  mistakes: JSON.parse(article.dataset.keys).map(([kind, effect, ...types]) => ({ kind, effect, types })),
  text: article.dataset.text.toLowerCase(),
  place: article.querySelector(".place").textContent.toLowerCase(),
}));

let cell = null; // The pressed button of the confusion table.
let matching = [];
let page = 0;

/** Whether one mistake passes every filter. One that the pictures mended shows only when asked for. */
function passes({ kind, effect, types }) {
  const cellTypes = cell ? JSON.parse(cell.dataset.cell).slice(1) : [];
  return (
    (fields.effect.value ? effect === fields.effect.value : effect !== "helped") &&
    (!fields.kind.value || kind === fields.kind.value) &&
    (!fields.type.value || types.includes(fields.type.value)) &&
    cellTypes.every((type, index) => type === types[index])
  );
}

/** Whether a post's text or place has a word that was searched for. A line's number has to be whole. */
function has({ text, place }, word) {
  return text.includes(word) || (/:\d+$/.test(word) ? place.endsWith(word) : place.includes(word));
}

function filter() {
  const words = fields.words.value.toLowerCase().split(/\s+/);
  matching = cases.filter((post) => words.every((word) => has(post, word)) && post.mistakes.some(passes));
  for (const button of document.querySelectorAll("[data-kind], [data-effect], [data-cell]")) {
    const { kind, effect } = button.dataset;
    button.ariaPressed = button === cell || kind === fields.kind.value || effect === fields.effect.value;
  }
  show(0);
}

function show(wanted) {
  page = wanted;
  const pages = Math.ceil(matching.length / POSTS_A_PAGE);
  const shown = matching.slice(page * POSTS_A_PAGE, (page + 1) * POSTS_A_PAGE);
  document.querySelector("#shown").replaceChildren(...shown.map((post) => post.article.cloneNode(true)));
  for (const pager of pagers) {
    const [status, previous, select, next] = pager.children;
    status.textContent = summary();
    const options = Array.from({ length: pages }, (_, index) => new Option(`Page ${index + 1} of ${pages}`, index));
    select.replaceChildren(...options);
    select.value = page;
    previous.disabled = page === 0;
    next.disabled = page + 1 >= pages;
    previous.hidden = select.hidden = next.hidden = pages < 2;
  }
  pagers[1].hidden = pages < 2;
}

function summary() {
  if (!matching.length) return cases.length ? "No post matches." : "There are no errors to show.";
  const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
  const errors = matching.reduce((sum, post) => sum + post.mistakes.filter(passes).length, 0);
  const noun = fields.effect.value === "helped" ? "mended error" : "error";
  return `${counted(errors, noun)} in ${counted(matching.length, "post")}${cell ? ` (${cell.title})` : ""}`;
}

function clear() {
  form.reset();
  cell = null;
}

/** A count shows exactly the errors that it counts. Pressed again, it shows all. */
function press(button) {
  const wasPressed = button.ariaPressed === "true";
  clear();
  if (!wasPressed) {
    cell = button.dataset.cell ? button : null;
    fields.kind.value = cell ? JSON.parse(cell.dataset.cell)[0] : (button.dataset.kind ?? "");
    fields.effect.value = button.dataset.effect ?? "";
  }
  filter();
  form.scrollIntoView();
}

function turn(wanted) {
  show(wanted);
  form.scrollIntoView();
}

for (const button of document.querySelectorAll("[data-kind], [data-effect], [data-cell]")) {
  button.onclick = () => press(button);
}
for (const pager of pagers) {
  const [, previous, select, next] = pager.children;
  previous.onclick = () => turn(page - 1);
  next.onclick = () => turn(page + 1);
  select.onchange = () => turn(Number(select.value));
}
form.onsubmit = (event) => event.preventDefault();
form.oninput = (event) => {
  if (event.target === fields.kind || event.target === fields.type) cell = null;
  filter();
};
document.querySelector("#clear").onclick = () => {
  clear();
  filter();
};
window.onpageshow = filter; // After Back, a browser may have put the filters' values back.
filter();
