// The form: asking, opening files, and the examples.
import { perform, say, stop, underWay } from "./activity.js";
import { button, byId, call } from "./common.js";
import { draft, noteEdit, replace, restore } from "./draft.js";
import { clear, show } from "./result.js";

const OPENING = Symbol("opening a file");
let maxBytes = Infinity;

const isBlank = (text) => !/[^\s\p{C}]/u.test(text);

// No answer may outlive the text that it came from.
function textChanged() {
  stop();
  clear();
  byId("own").hidden = byId("examples").hidden = byId("in-documents").checked;
}

function send(path, body, signal) {
  if (body.size > maxBytes) throw new Error(`it is over the server's limit of ${maxBytes / 1e6} MB`);
  return call(path, body, signal);
}

function refuse(message, field) {
  stop();
  say(message, true);
  byId(field).focus();
}

async function ask() {
  const inDocuments = byId("in-documents").checked;
  const asked = inDocuments ? { question: draft().question } : draft();
  const body = JSON.stringify({ question: asked.question, context: asked.text, top_k: 8 });
  if (underWay() === body || underWay() === OPENING) return;
  clear();
  if (!inDocuments && isBlank(asked.text)) return refuse("There is no text to read. Paste one, or open a file.", "context");
  if (isBlank(asked.question)) return refuse("Type a question first.", "question");
  const activity = { key: body, doing: inDocuments ? "Searching" : "Reading the text", failure: "Could not answer: " };
  const row = await perform(activity, (signal) => send("answer", new Blob([body]), signal));
  if (!row) return;
  if (matchMedia("(pointer: coarse)").matches) byId("question").blur(); // its keyboard would hide the answer
  show(row, asked);
}

async function open(file) {
  byId("in-text").checked = true;
  replace({}); // if the file is refused, the old text must not answer for it
  textChanged();
  const activity = { key: OPENING, doing: "Opening the file", failure: `${file.name} cannot be read: ` };
  const pieces = await perform(activity, (signal) => send(`text?name=${encodeURIComponent(file.name)}`, file, signal));
  if (!pieces) return;
  const texts = pieces.map(({ text }) => text.replace(/\r\n?/g, "\n")); // as the text area would
  let offset = 0;
  const pages = texts.map((text, index) => {
    const start = offset;
    offset += Array.from(text).length;
    return [start, pieces[index].page];
  });
  replace({ text: texts.join(""), name: file.name, pages });
  byId("question").focus();
}

byId("form").onsubmit = (event) => {
  event.preventDefault();
  ask();
};
byId("scope").onchange = textChanged;
byId("context").oninput = () => {
  noteEdit();
  textChanged();
};
byId("restore").onclick = () => {
  restore();
  textChanged();
  if (byId("restore").hidden) byId("context").focus();
};
byId("file").onchange = () => {
  const [file] = byId("file").files;
  byId("file").value = ""; // so that choosing the same file again is a change
  if (file) open(file);
};
document.ondragover = (event) => {
  if (event.dataTransfer.types.includes("Files")) event.preventDefault();
};
document.ondrop = (event) => {
  const { files } = event.dataTransfer;
  if (!files.length) return;
  event.preventDefault();
  if (files.length > 1) say("Drop one file at a time.", true);
  else open(files[0]);
};

function setUp({ examples, documents, max_bytes }) {
  maxBytes = max_bytes;
  byId("examples").append(...examples.map(({ question, context }) => button(question, () => {
    replace({ text: context, question, isExample: true });
    textChanged();
    ask();
  })));
  if (!documents) return;
  const { files, skipped } = documents;
  const counted = `${files.toLocaleString("en")} ${files === 1 ? "file" : "files"}`;
  document.title = document.querySelector("h1").textContent = "Ask the documents";
  byId("collection").textContent = `The documents (${counted}${skipped ? `; ${skipped} more could not be read` : ""})`;
  byId("scope").hidden = false;
  byId(draft().text ? "in-text" : "in-documents").checked = true;
  textChanged();
}

call("setup").then(setUp, (error) => say(`Could not load the page: ${error.message}.`, true));
