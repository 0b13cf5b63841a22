"use strict";
// Users' text only ever goes into the page as text nodes.
const byId = (id) => document.getElementById(id);
const percent = (share) => (share < 0.005 ? "under 1%" : share > 0.995 ? "over 99%" : `${Math.round(share * 100)}%`);
const MARGIN = 3000; // characters shown on each side of the answer
let latest = 0;

function element(tag, text, properties = {}) {
  return Object.assign(document.createElement(tag), { textContent: text }, properties);
}

function button(text, onclick) {
  return element("button", text, { type: "button", onclick });
}

function say(message, isError = false) {
  Object.assign(byId("status"), { textContent: message, className: isError ? "error" : "" });
}

// The server counts code points, where JavaScript's strings count UTF-16 units.
function markSpan(points, span) {
  const [start, end] = span ? [span.start, span.end] : [0, 0];
  const from = Math.max(start - MARGIN, 0);
  const part = (first, stop) => points.slice(first, stop).join("");
  const mark = span ? element("mark", part(start, end)) : "";
  const after = part(end, end + MARGIN) + (end + MARGIN < points.length ? " \u2026" : "");
  byId("passage").replaceChildren((from ? "\u2026 " : "") + part(from, start), mark, after);
  byId("passage").scrollTop = span ? mark.offsetTop - 80 : 0;
}

function shade(words, spaced, weights) {
  const most = Math.max(...weights) || 1;
  byId("heat").replaceChildren(...words.flatMap((word, index) => {
    const span = element("span", word, { title: percent(weights[index]) });
    span.style.background = `rgba(66, 140, 255, ${(0.75 * weights[index]) / most})`;
    return [spaced[index] ? " " : "", span];
  }));
}

function showAttention({ question, passage, spaced, maps, start, end }) {
  const views = Object.entries(maps).map(([title, rows]) => [`${title}, by question word`, rows]);
  views.push(["Where the answer starts", null, start], ["Where the answer ends", null, end]);
  byId("view").replaceChildren(...views.map(([title]) => element("option", title)));
  byId("view").onchange = () => {
    const [, rows, weights] = views[byId("view").selectedIndex];
    byId("words").replaceChildren();
    if (!rows) return shade(passage, spaced, weights);
    const all = passage.map((_, column) => rows.reduce((sum, row) => sum + row[column], 0) / rows.length);
    const buttons = ["All words", ...question].map((word, index) => button(word, () => {
      buttons.forEach((each, other) => each.setAttribute("aria-pressed", other === index));
      shade(passage, spaced, index ? rows[index - 1] : all);
    }));
    byId("words").append(...buttons);
    buttons[0].click();
  };
  byId("view").onchange();
}

function show(row, context) {
  const points = Array.from(context);
  const answered = row.answer !== "";
  byId("result").hidden = false;
  Object.assign(byId("answer"), { textContent: row.answer || "No answer in this text", className: answered ? "" : "none" });
  byId("confidence").textContent = `Confidence: ${percent(row.confidence)}`;
  markSpan(points, answered ? row : null);
  const rivals = row.candidates.slice(answered ? 1 : 0);
  byId("rivals").textContent = rivals.length ? (answered ? "Other candidates" : "Closest spans, all judged unlikely") : "";
  byId("candidates").replaceChildren(...rivals.map((rival) => {
    const item = element("li", "");
    item.append(button(rival.answer, () => markSpan(points, rival)), ` ${percent(rival.probability)}`);
    return item;
  }));
  showAttention(row.attention);
  byId("answer").scrollIntoView({ block: "nearest" });
}

byId("form").onsubmit = async (event) => {
  event.preventDefault();
  const [mine, context] = [++latest, byId("context").value];
  byId("result").hidden = true;
  say("Reading\u2026");
  try {
    const body = JSON.stringify({ question: byId("question").value, context });
    const row = await (await fetch("inspect", { method: "POST", body })).json();
    if (mine !== latest) return;
    say(row.error ? `Could not answer: ${row.error}.` : "", Boolean(row.error));
    if (!row.error) show(row, context);
  } catch {
    if (mine === latest) say("The server did not answer. It may have stopped, or the text may be over 20 MB.", true);
  }
};

byId("file").onchange = () => {
  const [file] = byId("file").files;
  if (!file) return;
  if (file.size > 20e6) return say(`${file.name} is over 20 MB.`, true);
  const reader = new FileReader();
  reader.onload = () => {
    if (/[\0\ufffd]/.test(reader.result)) return say(`${file.name} is not plain text. Save it as UTF-8 text.`, true);
    byId("context").value = reader.result;
    say("");
    byId("question").focus();
  };
  reader.readAsText(file);
};

fetch("examples").then((response) => response.json()).then((examples) => {
  byId("examples").append(...examples.map(({ question, context }) => button(question, () => {
    byId("question").value = question;
    byId("context").value = context;
    byId("form").requestSubmit();
  })));
});
