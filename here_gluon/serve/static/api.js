import { getElement } from "./dom.js";

let pendingRequestCount = 0;

function updateProgress(change) {
  pendingRequestCount += change;
  getElement("progress").hidden = !pendingRequestCount;
}

/** Return the response body as text. With `body`, the request is a POST. */
export async function fetchText(path, { body, signal } = {}) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let response, text;
  updateProgress(+1);
  try {
    response = await fetch(path, { ...post, signal });
    text = await response.text();
  } catch {
    signal?.throwIfAborted();
    throw new Error("The server does not respond.");
  } finally {
    updateProgress(-1);
  }
  signal?.throwIfAborted();
  if (response.ok) return text;
  if (response.status === 413) throw new Error("That text is too long.");
  throw new Error(response.status === 422 ? JSON.parse(text).detail : `The server responded ${response.status}.`);
}

export const fetchJson = async (path, options) => JSON.parse(await fetchText(path, options));

/** Return a function that aborts the signal it returned last, and returns a new one. The server then stops that work. */
export function createSignalFactory() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}

export function clearError() {
  getElement("error").hidden = true;
}

export function showError(error) {
  if (error.name === "AbortError") return;
  getElement("error").hidden = false;
  getElement("error").firstElementChild.textContent = error.message;
}
