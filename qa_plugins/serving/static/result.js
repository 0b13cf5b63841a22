// Shows an answer in its passage, with its source and the other answers.
import { setSubject } from "./attention.js";
import { button, byId, centre, element, press, slicer } from "./common.js";

const MARGIN = 1200; // characters shown on each side of the answer
const LONG_ANSWER = 70;
const OTHERS = 3;
const UNLIKELY = 0.05; // beside what the reader chose

const percent = (share) => (share < 0.005 ? "under 1%" : share > 0.995 ? "over 99%" : `${Math.round(share * 100)}%`);
const shortened = (text) => text.replace(/^(.{140}).+$/su, "$1\u2026");

// Confidence is the page's one number. A candidate's probability is another measure, so it gets words.
const likelihood = (ratio) => (ratio > 0.5 ? "nearly as likely" : ratio > UNLIKELY ? "less likely" : "unlikely");

// Candidates may not overlap, so the unlikely ones are often what is left beside the first.
function isScrap(span, first) {
  const beside = span.context === first.context && span.start <= first.end + 2 && first.start <= span.end + 2;
  return !/[\p{L}\p{N}]/u.test(span.answer) || (beside && span.probability < UNLIKELY * first.probability);
}

function citation({ source, page, stale }) {
  const place = [source, page && `page ${page}`].filter(Boolean).join(", ");
  return stale ? `${place} (the file has changed since it was read)` : place;
}

// A span of the user's own text gets the fields that one from the documents has.
function located(span, { text, name, pages }) {
  if (span.context != null) return span;
  return { ...span, context: text, source: name, page: pages.findLast(([offset]) => offset <= span.start)?.[1] };
}

function quote(span) {
  const part = slicer(span.context);
  const [from, to] = [Math.max(span.start - MARGIN, 0), span.end + MARGIN];
  const before = from ? `\u2026 ${part(from, span.start).replace(/^\S{0,30}\s+/, "")}` : part(0, span.start);
  const after = part(to, to + 1) ? `${part(span.end, to).replace(/\s+\S{0,30}$/, "")} \u2026` : part(span.end, to);
  const mark = element("mark", part(span.start, span.end));
  byId("passage").replaceChildren(before, mark, after);
  byId("source").textContent = citation(span);
  centre(byId("passage"), mark);
}

function showNearest(passages) {
  byId("nearest").hidden = !passages.length;
  byId("passages").replaceChildren(...passages.map((passage) => element("figure", [
    element("blockquote", passage.context.replace(/\n+/g, "\n"), { className: "text", dir: "auto", tabIndex: 0 }),
    element("figcaption", citation(passage), { className: "quiet" }),
  ])));
}

export function clear() {
  byId("result").hidden = true;
  setSubject(null);
}

// `asked` is the draft that was sent, without its text if the documents were asked.
export function show(row, asked) {
  const spans = row.candidates.map((span) => located(span, asked));
  const answer = row.answer ? spans[0] : null;
  const others = spans.filter((span) => span !== answer && !isScrap(span, spans[0])).slice(0, OTHERS);
  const lead = answer?.probability ?? row.no_answer_probability;
  const knownSource = answer?.source ?? asked.name;
  const none = asked.text ? "No answer in this text" : "No answer was found";
  const buttons = others.map((span) => {
    const place = citation(span.source === knownSource ? { page: span.page } : span);
    const note = [place, likelihood(span.probability / lead)].filter(Boolean).join(" \u00b7 ");
    const parts = [element("bdi", shortened(span.answer)), element("span", note, { className: "quiet" })];
    return button(parts, () => choose(span));
  });

  function choose(span) {
    const isReaders = span === answer;
    const className = !span ? "none" : span.answer.length > LONG_ANSWER ? "long" : "";
    Object.assign(byId("answer"), { textContent: span?.answer ?? none, className });
    byId("confidence").textContent = isReaders
      ? `Confidence that ${span ? "this is exactly right" : "there is none"}: ${percent(row.confidence)}`
      : `You chose this. The reader ${answer ? "prefers another answer" : "thinks that there is no answer"}.`;
    byId("back").hidden = isReaders;
    press(buttons, buttons[others.indexOf(span)]);
    byId("quote").hidden = !span;
    if (span) quote(span);
    const subject = span ?? spans[0];
    setSubject(subject && { question: asked.question, span: subject, isAnswer: Boolean(span) });
    byId("lead").scrollIntoView({ block: "nearest" });
  }

  byId("asked").textContent = asked.question;
  byId("back").textContent = answer ? "Back to its answer" : "Back";
  byId("back").onclick = () => {
    byId("passage").focus({ preventScroll: true });
    choose(answer);
  };
  byId("others").hidden = !others.length;
  byId("unrivalled").hidden = !answer || others.length > 0;
  byId("rivals").textContent = answer ? "Other answers" : "The closest guesses";
  byId("candidates").replaceChildren(...buttons.map((each) => element("li", each)));
  showNearest(row.nearest ?? []);
  byId("result").hidden = false;
  choose(answer);
  const { top, bottom } = byId("result").getBoundingClientRect();
  if (top > innerHeight / 3 && bottom > innerHeight) byId("lead").scrollIntoView(); // on a phone
}
