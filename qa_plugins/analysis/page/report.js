"use strict";
// Users' text only ever goes into the page as text nodes. Offsets count code points.
const { models, passages, rows } = JSON.parse(document.getElementById("rows").textContent);
const byId = (id) => document.getElementById(id);
const PAGE = 20;
const MARGIN = 400;
let limit = PAGE;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function marked(number, spans) {
  const points = Array.from(passages[number]);
  const cuts = [...new Set([0, points.length, ...spans.flatMap((span) => span.slice(2))])].sort((a, b) => a - b);
  return element("p", "", ...cuts.slice(1).map((stop, index) => {
    const start = cuts[index];
    const classes = spans.filter((span) => span[2] <= start && stop <= span[3]).map((span) => span[0]);
    const part = (first, last) => points.slice(first, last).join("");
    if (classes.length || stop - start <= 2 * MARGIN) return element("span", classes.join(" "), part(start, stop));
    const head = start > 0 || !spans.length ? part(start, start + MARGIN) : "";
    return `${head} \u2026 ${stop < points.length ? part(stop - MARGIN, stop) : ""}`;
  }));
}

function entry(row) {
  const spans = ["gold", "predicted"].filter((name) => row[name]).map((name) => [name, ...row[name]]);
  const numbers = spans.length ? [...new Set(spans.map((span) => span[1]))] : [row.passage];
  const about = [models[row.model], row.kind, `confidence ${row.confidence.toFixed(2)}`, row.id].filter((part) => part !== null);
  return element("article", "",
    element("p", "", element("b", "", row.question)),
    element("p", "", "Gold: ", element("span", "gold", row.golds.join(" | ") || "no answer"),
      "   Predicted: ", element("span", "predicted", row.answer || "no answer")),
    ...numbers.map((number) => marked(number, spans.filter((span) => span[1] === number))),
    element("p", "note", about.join(" \u00b7 ")));
}

function render() {
  const search = byId("search").value.toLowerCase();
  const found = rows.filter((row) =>
    ["model", "kind", "word"].every((key) => ["", String(row[key])].includes(byId(key).value)) &&
    [row.question, row.answer, row.id, ...row.golds].join("\n").toLowerCase().includes(search));
  byId("count").textContent = `${found.length.toLocaleString()} of ${rows.length.toLocaleString()} errors, the most confident first.`;
  byId("list").replaceChildren(...found.slice(0, limit).map(entry));
  byId("more").hidden = found.length <= limit;
}

rows.sort((first, second) => second.confidence - first.confidence);
for (const key of ["model", "kind", "word"]) {
  const values = [...new Set(rows.map((row) => row[key]))].sort();
  byId(key).append(new Option("All", ""), ...values.map((value) => new Option(key === "model" ? models[value] : value, value)));
}
byId("filters").oninput = () => { limit = PAGE; render(); };
byId("filters").onsubmit = (event) => event.preventDefault();
byId("more").onclick = () => { limit += PAGE; render(); };
render();
