// The one request under way, with its progress, and the status line.
import { byId, sentence } from "./common.js";

let current = null;

export function say(message, isError = false) {
  Object.assign(byId("status"), { textContent: message, className: isError ? "error" : "" });
  if (isError) byId("status").scrollIntoView({ block: "nearest" });
}

function setCurrent(activity) {
  clearInterval(current?.timer);
  current = activity;
  byId("busy").hidden = !activity;
  byId("ask").setAttribute("aria-disabled", Boolean(activity));
}

// The server drops a request whose connection closes.
export function stop() {
  current?.controller.abort();
  setCurrent(null);
  say("");
}

export const underWay = () => current?.key;

// Gives what `work(signal)` gives, or null if it failed or was stopped.
export async function perform({ key, doing, failure }, work) {
  stop();
  const [controller, began] = [new AbortController(), Date.now()];
  const tick = () => {
    const seconds = Math.round((Date.now() - began) / 1000);
    byId("elapsed").textContent = `${doing}\u2026${seconds ? ` ${seconds} s` : ""}`;
  };
  tick();
  setCurrent({ key, controller, timer: setInterval(tick, 1000) });
  try {
    const result = await work(controller.signal);
    return controller.signal.aborted ? null : result;
  } catch (error) {
    if (!controller.signal.aborted) say(sentence(error.message.startsWith(failure) ? error.message : failure + error.message), true);
    return null;
  } finally {
    if (!controller.signal.aborted) setCurrent(null);
  }
}

byId("stop").onclick = () => {
  stop();
  say("Stopped.");
};
