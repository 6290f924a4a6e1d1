const form = document.querySelector("form");
const fields = form.elements;
const result = document.querySelector("#result");
const tiles = document.querySelector("#pictures");
const exampleButtons = [...document.querySelectorAll("#examples button")];

// The Hub passes its visitor's theme to a Space.
const theme = new URLSearchParams(location.search).get("__theme");
if (theme === "light" || theme === "dark") document.documentElement.style.colorScheme = theme;

// The result. Every change of the inputs goes through `say`, which removes it and cancels any on its way.

let request = new AbortController();

function say(message, { isProblem = false, isBusy = false } = {}) {
  request.abort();
  request = new AbortController();
  const line = document.createElement("p");
  line.className = isProblem ? "problem tinted" : "status";
  line.role = isProblem ? "alert" : "status";
  line.textContent = message;
  result.replaceChildren(line);
  result.ariaBusy = isBusy;
  if (isProblem) line.scrollIntoView({ block: "nearest" });
}

async function tag() {
  say("Reading the post…", { isBusy: true });
  const { signal } = request;
  try {
    const pictures = await Promise.all([...tiles.children].map(pictureOf));
    const body = JSON.stringify(
      { text: fields.text.value, context: fields.context.value, pictures },
      (_, value) => (typeof value === "string" ? value.toWellFormed() : value),
    );
    // A private Space's address carries its visitor's pass.
    const response = await fetch(`tag${location.search}`, { method: "POST", body, signal }).catch(() => {
      throw new Error("The server did not answer. Press Tag to try again.");
    });
    const answer = await response.text();
    if (!response.ok) throw new Error(causeOf(response, answer));
    if (!signal.aborted) showResult(answer);
  } catch (error) {
    if (!signal.aborted) say(error.message, { isProblem: true });
  }
}

/** The demo's own refusals are plain text. Anything else is the page of a proxy in between. */
function causeOf(response, answer) {
  const isPlain = response.headers.get("Content-Type")?.startsWith("text/plain");
  return isPlain ? answer : `The server answered with error ${response.status}. Press Tag to try again.`;
}

function showResult(html) {
  result.innerHTML = html; // The server has escaped every text in it.
  result.ariaBusy = false;
}

/** On a narrow screen the result lies below the form. */
async function tagAndReveal() {
  await tag();
  result.firstElementChild.scrollIntoView({ block: "nearest" });
  result.querySelector("#found")?.scrollIntoView({ block: "nearest" });
}

function edited() {
  for (const button of exampleButtons) button.ariaPressed = false;
  say("Press Tag to see the names in this post.");
  remember();
}

// The typed post is kept with the page's place in the history, so that Back and Reload return to it.

function remember() {
  const hadPictures = tiles.children.length > 0; // The history cannot hold files.
  history.replaceState({ text: fields.text.value, context: fields.context.value, hadPictures }, "");
}

function fill({ text, context, pictures }) {
  fields.text.value = text;
  fields.context.value = context;
  [...tiles.children].forEach(removeTile);
  for (const [file, caption] of pictures) addTile(file, caption);
}

// The pictures. Each tile keeps its file in the browser, and sends it with every request.

const files = new WeakMap();

function addTile(file, caption = "") {
  const tile = document.querySelector("#picture").content.firstElementChild.cloneNode(true);
  const image = tile.querySelector("img");
  files.set(tile, file);
  image.hidden = !file;
  image.onerror = () => (image.hidden = true); // A browser shows no HEIC or TIFF. The result will.
  if (file) image.src = URL.createObjectURL(file);
  tile.querySelector("bdi").textContent = file ? file.name : "A picture in words";
  tile.querySelector("input").value = caption;
  tile.querySelector("button").onclick = () => {
    removeTile(tile);
    edited();
  };
  tiles.append(tile);
  return tile;
}

function removeTile(tile) {
  URL.revokeObjectURL(tile.querySelector("img").src);
  tile.remove();
}

function addFiles(added) {
  if (!added.length) return;
  const all = [...[...tiles.children].map((tile) => files.get(tile)), ...added];
  const bytes = all.reduce((sum, file) => sum + (file?.size ?? 0), 0);
  if (all.length > LIMITS.pictures || bytes > LIMITS.bytes) {
    const limit = `${LIMITS.pictures} pictures, of ${LIMITS.bytes / 1e6} MB together`;
    return say(`Nothing was added: this page takes up to ${limit}.`, { isProblem: true });
  }
  for (const file of added) addTile(file);
  edited();
}

async function pictureOf(tile) {
  const file = files.get(tile);
  return { image: file && (await base64(file)), caption: tile.querySelector("input").value };
}

function base64(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} has moved or changed. Remove it, and add it again.`));
    reader.readAsDataURL(file);
  });
}

// The examples.

function choose(index) {
  const example = EXAMPLES[index];
  const pictures = example.pictures.map(({ name, url, caption }) => {
    const bytes = Uint8Array.from(atob(url.split(",")[1]), (letter) => letter.charCodeAt(0));
    return [new File([bytes], name, { type: "image/jpeg" }), caption];
  });
  fill({ ...example, pictures });
  exampleButtons.forEach((button, other) => (button.ariaPressed = other === index));
}

exampleButtons.forEach((button, index) => {
  button.querySelectorAll("img").forEach((image, place) => (image.src = EXAMPLES[index].pictures[place].url));
  button.onclick = () => {
    choose(index);
    history.replaceState({ example: index }, "");
    tagAndReveal();
  };
});

form.oninput = (event) => event.target === fields.files || edited();
form.onsubmit = (event) => {
  event.preventDefault();
  tagAndReveal();
};
fields.text.onkeydown = (event) => {
  const hasNoShiftKey = matchMedia("(pointer: coarse)").matches;
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || hasNoShiftKey) return;
  event.preventDefault();
  form.requestSubmit();
};
fields.files.onchange = () => {
  addFiles([...fields.files.files]);
  fields.files.value = "";
};
document.querySelector("#add-picture").onclick = () => fields.files.click();
document.querySelector("#add-caption").onclick = () => {
  addTile(null).querySelector("input").focus();
  edited();
};
document.onpaste = (event) => addFiles([...event.clipboardData.files]);
document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = (event) => {
  if (event.dataTransfer.files.length) event.preventDefault();
  addFiles([...event.dataTransfer.files]);
};

const earlier = history.state ?? { example: 0 };
if ("example" in earlier) {
  choose(earlier.example);
  tag();
} else {
  fill({ ...earlier, pictures: [] });
  say(earlier.hadPictures ? "Add the post's pictures again, and press Tag." : "Press Tag to see the names in this post.");
}
