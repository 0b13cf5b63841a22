// The attention view. The server computes it only while it is unfolded.
import { button, byId, call, centre, element, press, sentence, slicer } from "./common.js";

let subject = null;
let request = null;

// Each word of the text as it was given, with the tokens that it is made of.
function wordsOf(spans, part) {
  const words = [];
  spans.forEach(([start, end], token) => {
    const last = words.at(-1);
    const joined = last && start === last.end && /^[\p{sc=Latn}\p{sc=Cyrl}\p{sc=Grek}\p{N}]{2}$/u.test(part(start - 1, start + 1));
    if (last && (start < last.end || joined)) Object.assign(last, { end: Math.max(end, last.end) }).tokens.push(token);
    else words.push({ start, end, tokens: [token] });
  });
  return words;
}

function shade(seen, weights) {
  const { span, isAnswer } = subject;
  const part = slicer(span.context);
  const words = wordsOf(seen.spans, part);
  const sums = words.map(({ tokens }) => tokens.reduce((sum, token) => sum + weights[token], 0));
  const most = Math.max(...sums) || 1;
  const nodes = words.map(({ start, end, tokens }, index) => {
    const node = element("span", part(start, end));
    node.style.background = `rgba(66, 140, 255, ${(0.7 * sums[index]) / most})`;
    node.classList.toggle("dropped", tokens.every((token) => seen.dropped[token]));
    node.classList.toggle("answer", isAnswer && start < span.end && span.start < end);
    return node;
  });
  byId("heat").replaceChildren(...nodes.flatMap((node, index) => [part(words[index - 1]?.end ?? words[0].start, words[index].start), node]));
  centre(byId("heat"), nodes[sums.indexOf(most)]);
}

function showView(seen, { rows, weights, meaning }) {
  byId("explanation").textContent = [
    meaning,
    subject.isAnswer && "The answer is underlined.",
    seen.dropped.some(Boolean) && "Grey words were skimmed and then set aside.",
  ].filter(Boolean).join(" ");
  byId("words").hidden = !rows;
  if (!rows) return shade(seen, weights);
  const part = slicer(subject.question);
  const choices = wordsOf(seen.question, part).map(({ start, end, tokens }) => [part(start, end), tokens]);
  const buttons = [["Whole question", [...rows.keys()]], ...choices].map(([label, tokens], index) => button(label, () => {
    press(buttons, buttons[index]);
    shade(seen, seen.spans.map((_, column) => tokens.reduce((sum, token) => sum + rows[token][column], 0)));
  }));
  byId("words").replaceChildren(...buttons);
  buttons[0].click();
}

function showViews(seen) {
  const meaning = "The darker a word, the more attention the question paid to it, whether or not it is the answer.";
  const views = [
    ...Object.entries(seen.maps).map(([title, rows]) => ({ title: `Attention (${title.toLowerCase()})`, rows, meaning })),
    ...["start", "end"].map((side) => ({
      title: `Where an answer might ${side}`,
      weights: seen[side],
      meaning: `The darker a word, the likelier that an answer ${side}s there, if there is one.`,
    })),
  ];
  byId("view").replaceChildren(...views.map(({ title }) => element("option", title)));
  byId("view").onchange = () => showView(seen, views[byId("view").selectedIndex]);
  byId("missing").textContent = seen.missing && `The attention itself cannot be shown here: ${seen.missing}`;
  byId("shading").hidden = false;
  showView(seen, views[0]);
}

async function fetchAndShow(reveal) {
  if (!subject || !byId("attention").open || request) return;
  const { signal } = (request = new AbortController());
  const { question, span: { context, start, end } } = subject;
  byId("explanation").textContent = "Working it out\u2026";
  try {
    const seen = await call("attention", JSON.stringify({ question, context, start, end }), signal);
    if (signal.aborted) return;
    showViews(seen);
  } catch (error) {
    if (signal.aborted) return;
    request = null;
    byId("explanation").textContent = sentence(`Attention cannot be shown: ${error.message}`);
  }
  if (reveal) byId("attention").scrollIntoView({ block: "nearest" });
}

// `next` holds the question, and the span whose window is to be shown. Without one, it folds away.
export function setSubject(next) {
  request?.abort();
  [subject, request] = [next, null];
  byId("shading").hidden = true;
  byId("attention").hidden = !next;
  byId("attention").open &&= Boolean(next);
  fetchAndShow(false);
}

byId("attention").ontoggle = () => fetchAndShow(true);
