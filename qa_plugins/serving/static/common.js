// Users' text only ever goes into the page as text nodes.
export const byId = (id) => document.getElementById(id);

export function element(tag, children, properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[children].flat());
  return made;
}

export const button = (children, onclick) => element("button", children, { type: "button", onclick });

export function press(buttons, chosen) {
  for (const each of buttons) each.setAttribute("aria-pressed", each === chosen);
}

// Scrolls a box of text until a part of it is in the middle, or starts at the top if it is tall.
export function centre(box, part) {
  box.scrollTop = part ? part.offsetTop - Math.max((box.clientHeight - part.offsetHeight) / 2, 8) : 0;
}

// The server counts code points, where JavaScript's strings count UTF-16 units.
export function slicer(text) {
  if (!/[\ud800-\udfff]/.test(text)) return (start, end) => text.slice(start, end);
  const points = Array.from(text);
  return (start, end) => points.slice(start, end).join("");
}

// Gives the reply's JSON, or throws an error whose message says what went wrong.
export async function call(path, body, signal) {
  const response = await fetch(path, { method: body ? "POST" : "GET", body, signal }).catch(() => {
    throw new Error("the server could not be reached");
  });
  const reply = await response.json().catch(() => null);
  if (response.ok && reply) return reply;
  const status = `${response.status} ${response.statusText}`.trim();
  throw new Error(reply?.error ?? (response.ok ? "the server's reply was cut short" : `the server failed (${status})`));
}

export const sentence = (text) => (/[.\n]$/.test(text) ? text : `${text}.`);
