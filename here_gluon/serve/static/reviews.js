// Accepted and rejected tags, in localStorage: {[JSON of [title, body]]: [{id, name, path, isAccepted}]}.
import { createElement, getElement } from "./dom.js";

const STORAGE_KEY = "here-gluon:reviews";

const loadReviews = () => JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "{}");
const getQuestionKey = ({ title, body }) => JSON.stringify([title.trim(), body.trim()]);

export const getDecisions = (question) => loadReviews()[getQuestionKey(question)] ?? [];

/** Record `isAccepted` for a topic of `question`. `undefined` removes the decision. */
export function setDecision(question, { id, name, path }, isAccepted) {
  const decisions = getDecisions(question).filter((decision) => decision.id !== id);
  if (isAccepted !== undefined) decisions.push({ id, name, path, isAccepted });
  const reviews = { ...loadReviews(), [getQuestionKey(question)]: decisions.length ? decisions : undefined };
  localStorage.setItem(STORAGE_KEY, JSON.stringify(reviews));
  renderSummary();
}

/** Return the rows of a questions table. Training treats every topic that is not accepted as a negative. */
function buildRows() {
  const rows = Object.entries(loadReviews()).map(([key, decisions]) => {
    const [title, body] = JSON.parse(key);
    return { title, body, topics: decisions.filter((decision) => decision.isAccepted).map((decision) => decision.id) };
  });
  return rows.filter((row) => row.topics.length);
}

function renderSummary() {
  const rowCount = buildRows().length;
  getElement("reviews").hidden = !Object.keys(loadReviews()).length;
  getElement("download").disabled = !rowCount;
  getElement("review-count").textContent = `Questions with an accepted tag: ${rowCount}.`;
}

function downloadRows() {
  const lines = buildRows().map((row) => `${JSON.stringify(row)}\n`);
  const href = URL.createObjectURL(new Blob(lines, { type: "application/jsonl" }));
  createElement("a", { href, download: "questions.jsonl" }).click();
  URL.revokeObjectURL(href);
}

/** Bind the download and clear buttons. `onChange` runs when the reviews are cleared, or changed in another tab. */
export function initializeReviews(onChange) {
  function handleChange() {
    renderSummary();
    onChange();
  }
  getElement("download").onclick = downloadRows;
  getElement("clear").onclick = () => {
    if (!confirm("Delete all reviews from this browser?")) return;
    localStorage.removeItem(STORAGE_KEY);
    handleChange();
  };
  addEventListener("storage", handleChange);
  renderSummary();
}
