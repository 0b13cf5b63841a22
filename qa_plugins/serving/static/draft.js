// The text in the form. One of the user's own is never lost: it is set aside when something
// replaces it, and kept for as long as the tab is, through a reload too.
import { byId } from "./common.js";

const KEY = `qa_plugins ${location.pathname}`;
const HINT = "Text, Markdown, HTML, PDF or Word. The server stores nothing.";
// `name` is a file's. `pages` holds [offset, page] for each page of it, until the text is edited.
let origin = { name: null, pages: [], isExample: false };
let setAside = [];

export const draft = () => ({ ...origin, text: byId("context").value, question: byId("question").value });

function describe() {
  byId("origin").textContent = origin.name ? `From ${origin.name}` : HINT;
  byId("restore").hidden = !setAside.length;
}

function put({ text = "", question = byId("question").value, name = null, pages = [], isExample = false }) {
  byId("context").value = text;
  byId("context").setSelectionRange(0, 0);
  byId("context").scrollTop = 0;
  byId("question").value = question;
  origin = { name, pages, isExample };
  describe();
}

const worthKeeping = () => (byId("context").value.trim() && !origin.isExample ? [draft()] : []);

export function replace(next) {
  const kept = worthKeeping();
  setAside = [...setAside.filter(({ text }) => text !== kept[0]?.text), ...kept].filter(({ text }) => text !== next.text);
  put(next);
}

// Pressed again and again, it goes round all the texts.
export function restore() {
  const earlier = setAside.pop();
  setAside.unshift(...worthKeeping());
  put(earlier);
}

export function noteEdit() {
  const name = byId("context").value && origin.name?.replace(/( \(edited\))?$/, " (edited)");
  origin = { name: name || null, pages: [], isExample: false };
  describe();
}

// A browser stores only a few megabytes. Files can be opened again, so they are left out first.
function save() {
  const all = [draft(), ...setAside];
  const typed = all.map((each) => (each.pages.length ? { question: each.question } : each));
  return [all, typed].some((drafts) => {
    try {
      sessionStorage.setItem(KEY, JSON.stringify(drafts));
      return true;
    } catch {
      return false;
    }
  });
}

function load() {
  try {
    const [last = {}, ...others] = JSON.parse(sessionStorage.getItem(KEY)) ?? [];
    setAside = others.filter(({ text }) => text);
    put(last);
  } catch {
    describe();
  }
}

addEventListener("beforeunload", (event) => {
  if (!save() && (worthKeeping().length || setAside.length)) event.preventDefault();
});
document.addEventListener("visibilitychange", save); // a phone may close a tab without a word
load();
