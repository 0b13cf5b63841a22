"use strict";
// Users' text only ever goes into the page as text nodes. A span is [class, start, end].
const { models, passages, rows } = JSON.parse(document.getElementById("rows").textContent);
const byId = (id) => document.getElementById(id);
const FILTERS = ["model", "kind", "word"];
const PAGE = 20;
const MARGIN = 200; // characters shown on each side of a span
const MATCHES_SOUGHT = 3; // of each term in a passage; the rest are marked only where they show
const MATCHES_MARKED = 2000;
const words = Intl.Segmenter && new Intl.Segmenter(undefined, { granularity: "word" });
let terms = [];
let found = rows;
let page = 1;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function directed(made) {
  return Object.assign(made, { dir: "auto" });
}

// One pattern for each word or quoted phrase, in either Unicode form.
function patterns(query) {
  const source = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&").replace(/\s+/g, "\\s+");
  return [...query.matchAll(/["\u201c]([^"\u201d]+)["\u201d]|[^\s"\u201c\u201d]+/g)]
    .map(([word, phrase]) => (phrase ?? word).trim()).filter(Boolean)
    .map((term) => new RegExp(["NFD", "NFC"].map((form) => source(term.normalize(form))).join("|"), "giu"));
}

function matches(text, limit) {
  return terms.flatMap((term) => {
    const spans = [];
    for (const match of text.matchAll(term)) {
      if (spans.push(["match", match.index, match.index + match[0].length]) >= limit) break;
    }
    return spans;
  });
}

function marked(text, given = []) {
  const spans = [...given, ...matches(text, MATCHES_MARKED)];
  const edges = spans.flatMap((span) => span.slice(1)).filter((edge) => edge > 0 && edge < text.length);
  const cuts = [...new Set([0, text.length, ...edges])].sort((a, b) => a - b);
  return cuts.slice(1).map((end, index) => {
    const start = cuts[index];
    const classes = new Set(spans.filter((span) => span[1] <= start && end <= span[2]).map((span) => span[0]));
    const tag = classes.delete("match") ? "mark" : "span";
    return element(tag, [...classes].join(" "), text.slice(start, end));
  });
}

// The start of the word at `offset`, also in scripts without spaces.
function wordEdge(text, offset) {
  if (offset <= MARGIN / 4) return 0;
  if (offset >= text.length - MARGIN / 4) return text.length;
  const from = Math.max(offset - MARGIN, 0);
  const near = text.slice(from, offset + MARGIN);
  const start = words ? words.segment(near).containing(offset - from).index : near.lastIndexOf(" ", offset - from);
  return start > 0 ? from + start : offset;
}

// The stretches around the spans and the first matches, or else the passage's opening.
function stretches(text, spans) {
  const sought = [...spans, ...matches(text, MATCHES_SOUGHT)].sort((a, b) => a[1] - b[1]);
  const merged = [];
  for (const [, first, last] of sought.length ? sought : [["", 0, 4 * MARGIN]]) {
    const [start, end] = [wordEdge(text, first - MARGIN), wordEdge(text, last + MARGIN)];
    const previous = merged.at(-1);
    if (previous && start <= previous[1] + MARGIN / 2) previous[1] = Math.max(previous[1], end);
    else merged.push([start, end]);
  }
  return merged;
}

function passage(text, spans, shown) {
  const parts = shown.flatMap(([start, end]) => [
    start > 0 ? " \u2026 " : "",
    ...marked(text.slice(start, end), spans.map(([name, first, last]) => [name, first - start, last - start])),
  ]);
  return directed(element("p", "passage", ...parts, shown.at(-1)[1] < text.length ? " \u2026" : ""));
}

function evidence(row, whole) {
  const all = row.passages.map((number, index) => ({
    text: passages[number],
    spans: row.spans.filter((span) => span[1] === index).map(([name, , ...edges]) => [name, ...edges]),
  }));
  const telling = all.filter(({ text, spans }) => whole || spans.length || matches(text, 1).length);
  const chosen = telling.length ? telling : all.slice(0, 1);
  let isCut = chosen.length < all.length;
  const box = element("div", "", ...chosen.map(({ text, spans }) => {
    const shown = whole ? [[0, text.length]] : stretches(text, spans);
    isCut ||= shown[0][1] - shown[0][0] < text.length;
    return passage(text, spans, shown);
  }));
  if (whole || isCut) {
    const button = element("button", "", whole ? "Show less" : all.length > 1 ? "Show all passages" : "Show the whole passage");
    button.onclick = () => {
      const other = evidence(row, !whole);
      box.replaceWith(other);
      other.lastChild.focus({ preventScroll: !whole });
    };
    box.append(button);
  }
  return box;
}

function entry(row) {
  const answers = (name, texts) => texts.length
    ? texts.flatMap((text, index) => [index ? " | " : "", element("bdi", name, ...marked(text))])
    : [element("i", "", "no answer")];
  const absent = row.golds.length && !row.spans.some((span) => span[0] === "gold");
  const about = [element("bdi", "", models[row.model]), ` \u00b7 ${row.kind} \u00b7 confidence ${row.confidence.toFixed(2)}`];
  if (row.id !== null) about.push(" \u00b7 ", element("bdi", "", ...marked(row.id)));
  return element("article", "",
    directed(element("p", "question", element("b", "", ...marked(row.question)))),
    element("p", "", "Gold: ", ...answers("gold", row.golds), absent ? " (not in the passage)" : ""),
    element("p", "", "Predicted: ", ...answers("predicted", row.answer ? [row.answer] : [])),
    evidence(row, false),
    element("p", "note", ...about));
}

function filter() {
  terms = patterns(byId("search").value);
  const chosen = FILTERS.map((key) => [key, byId(key).value]).filter(([, value]) => value);
  const inPassage = terms.map((term) => passages.map((text) => text.search(term) >= 0));
  found = rows.filter((row) => chosen.every(([key, value]) => String(row[key]) === value) &&
    terms.every((term, index) => row.passages.some((number) => inPassage[index][number]) ||
      [row.question, row.answer, row.id ?? "", ...row.golds].some((text) => text.search(term) >= 0)));
}

function show(wanted) {
  const pages = Math.max(Math.ceil(found.length / PAGE), 1);
  page = Math.min(Math.max(Math.trunc(wanted) || 1, 1), pages);
  byId("count").textContent = rows.length
    ? `${found.length.toLocaleString()} of ${rows.length.toLocaleString()} errors, the most confident first.`
    : "There are no errors.";
  byId("list").replaceChildren(...found.slice((page - 1) * PAGE, page * PAGE).map(entry));
  const targets = { first: 1, previous: Math.max(page - 1, 1), next: Math.min(page + 1, pages), last: pages };
  for (const pager of document.querySelectorAll(".pager")) {
    const go = (number) => {
      show(number);
      if (pager.id === "bottom-pager") byId("top-pager").scrollIntoView();
    };
    pager.hidden = pages === 1;
    pager.querySelector("span").textContent = `of ${pages.toLocaleString()}`;
    Object.assign(pager.querySelector("input"), { value: page, max: pages, onchange: (event) => go(event.target.value) });
    for (const button of pager.querySelectorAll("button")) {
      Object.assign(button, { disabled: targets[button.value] === page, onclick: () => go(targets[button.value]) });
    }
  }
  remember();
}

// The history's entry holds the controls, so Back and reload bring them and the list back together.
function remember() {
  history.replaceState({ page, controls: [...FILTERS, "search"].map((key) => [key, byId(key).value]) }, "");
}

function restore() {
  for (const [key, value] of history.state?.controls ?? []) {
    byId(key).value = value;
    if (byId(key).selectedIndex < 0) byId(key).value = ""; // the report has been written anew
  }
  filter();
  show(history.state?.page);
}

rows.sort((first, second) => second.confidence - first.confidence);
for (const key of FILTERS) {
  const options = key === "model" ? models.map((name, index) => new Option(name, index))
    : [...new Set(rows.map((row) => row[key]))].sort().map((value) => new Option(value, value));
  byId(key).append(new Option("All", ""), ...options);
}
byId("filters").oninput = () => { filter(); show(1); };
byId("filters").onsubmit = (event) => event.preventDefault();
addEventListener("hashchange", remember);
restore();
