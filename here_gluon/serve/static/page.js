import { clearError, createSignalFactory, fetchJson, fetchText, showError } from "./api.js";
import { createElement, formatAncestors, getElement, isComposing } from "./dom.js";
import { attachTopicPicker } from "./picker.js";
import { getDecisions, initializeReviews, setDecision } from "./reviews.js";

// No model's topic has this id, so the new topic never replaces one that shares its name.
const NEW_TOPIC_ID = "(new topic)";
const createTagSignal = createSignalFactory();
const createExplainSignal = createSignalFactory();
const state = {
  minScore: null, // The server's default.
  parentId: null, // Of the parent selected in the picker, whose name may be ambiguous.
  request: null, // The request whose result is displayed.
  topics: [],
  selectedId: null,
};

function buildRequest() {
  const getValue = (id) => getElement(id).value;
  const request = { title: getValue("title"), body: getValue("body"), among: getValue("among") };
  const name = getValue("name").trim();
  const parent = state.parentId ?? getValue("parent").trim();
  if (getElement("new-topic").open && name) {
    request.topics = [{ id: NEW_TOPIC_ID, name, description: getValue("description"), parents: parent ? [parent] : [] }];
  }
  return request;
}

async function explainTopic(topicId) {
  const panel = getElement("explanation");
  const signal = createExplainSignal();
  state.selectedId = topicId;
  updateButtons();
  panel.replaceChildren();
  panel.ariaBusy = true;
  try {
    const html = await fetchText("explain/html", { body: { ...state.request, topic: topicId }, signal });
    // The server has escaped all text in it, and the Content-Security-Policy allows no inline script.
    panel.replaceChildren(new DOMParser().parseFromString(html, "text/html").querySelector("article"));
  } finally {
    if (!signal.aborted) panel.ariaBusy = false;
  }
}

function createDecisionButton(topic, isAccepted) {
  const [className, label, symbol] = isAccepted ? ["accept", "Accept", "✓"] : ["reject", "Reject", "✕"];
  const button = createElement("button", { className, title: label, ariaLabel: `${label} ${topic.name}` }, [symbol]);
  button.onclick = () => {
    setDecision(state.request, topic, button.ariaPressed === "true" ? undefined : isAccepted);
    updateButtons();
  };
  return button;
}

function createTopicRow(topic) {
  const isNew = topic.id === NEW_TOPIC_ID;
  const name = `${topic.rank ? `${topic.rank}. ` : ""}${topic.name}${isNew ? " (new)" : ""}`;
  const button = createElement("button", { className: "topic" }, [
    createElement("span", { className: "name", textContent: name }),
    createElement("span", { className: "score", textContent: topic.score?.toFixed(4) ?? "" }),
    createElement("span", { className: "path muted", textContent: formatAncestors(topic.path) }),
  ]);
  if (state.minScore !== null && topic.score < state.minScore) {
    button.append(createElement("span", { className: "note muted", textContent: "Below the threshold" }));
  }
  button.onclick = () => {
    clearError();
    explainTopic(topic.id).then(() => getElement("explanation").scrollIntoView({ block: "nearest" }), showError);
  };
  const decisionButtons = isNew ? [] : [createDecisionButton(topic, true), createDecisionButton(topic, false)];
  const row = createElement("li", {}, [button, ...decisionButtons]);
  row.dataset.id = topic.id;
  return row;
}

function updateButtons() {
  const decisions = state.request ? getDecisions(state.request) : [];
  for (const row of getElement("topics").children) {
    const isAccepted = decisions.find((decision) => decision.id === row.dataset.id)?.isAccepted;
    const pressed = { topic: row.dataset.id === state.selectedId, accept: isAccepted === true, reject: isAccepted === false };
    for (const button of row.children) button.ariaPressed = pressed[button.className];
  }
}

/** List the ranked topics, then the accepted ones that are not among them. */
function renderTopics() {
  const isListed = ({ id }) => state.topics.some((topic) => topic.id === id);
  const decisions = state.request ? getDecisions(state.request) : [];
  const addedTopics = decisions.filter((decision) => decision.isAccepted && !isListed(decision));
  getElement("topics").replaceChildren(...[...state.topics, ...addedTopics].map(createTopicRow));
  getElement("missing-field").hidden = !state.request;
  updateButtons();
}

async function fetchRanking(request, signal) {
  // The page lists topics below the server's threshold too, since those are the ones to review.
  const options = { top_k: +getElement("top-k").value, paths: true, min_score: -Number.MAX_VALUE };
  const result = await fetchJson("tag", { body: { ...request, ...options }, signal });
  const topics = result.topics.map((topic, index) => ({ ...topic, rank: index + 1 }));
  if (request.topics && topics.length && !topics.some((topic) => topic.id === NEW_TOPIC_ID)) {
    const { topic, score, rank, place } = await fetchJson("explain", { body: { ...request, topic: NEW_TOPIC_ID }, signal });
    topics.push({ ...topic, score, rank, path: place.path });
  }
  return { ...result, topics };
}

async function tagQuestion() {
  const status = getElement("status");
  const request = buildRequest();
  const signal = createTagSignal();
  createExplainSignal();
  clearError();
  Object.assign(state, { request: null, topics: [], selectedId: null });
  renderTopics();
  getElement("explanation").replaceChildren();
  getElement("explanation").ariaBusy = false;
  status.textContent = "Tagging…";
  const { topics, reason, truncated } = await fetchRanking(request, signal).finally(() => {
    if (!signal.aborted) status.textContent = "";
  });
  const notes = [reason && `No topics: ${reason}.`, truncated && "The text was truncated at the model's length limit."];
  status.textContent = notes.filter(Boolean).join(" ");
  Object.assign(state, { request, topics });
  renderTopics();
  if (topics.length) await explainTopic(request.topics ? NEW_TOPIC_ID : topics[0].id);
}

function createExampleButton(text) {
  const button = createElement("button", { type: "button", textContent: text });
  button.onclick = () => {
    getElement("title").value = text;
    getElement("body").value = "";
    getElement("form").requestSubmit();
  };
  return button;
}

async function showModel() {
  const model = await fetchJson("model");
  const counts = `${model.topics.toLocaleString("en")} topics, ${model.unseen.toLocaleString("en")} unseen`;
  const threshold = model.min_score === null ? "" : ` · threshold ${model.min_score}`;
  state.minScore = model.min_score;
  getElement("model").textContent = `model ${model.model} · ${counts}${threshold}`;
  getElement("examples").append(...model.examples.map(createExampleButton));
  getElement("examples").hidden = false;
  getElement("body-field").hidden = !model.reads_bodies;
  getElement("new-topic").hidden = getElement("among").hidden = !model.takes_new_topics;
  getElement("notice").hidden = !model.notice;
  getElement("notice").querySelector("pre").textContent = model.notice;
}

getElement("form").onsubmit = (event) => {
  event.preventDefault();
  tagQuestion().catch(showError);
};
getElement("title").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || isComposing(event)) return;
  event.preventDefault();
  getElement("form").requestSubmit();
};
getElement("top-k").onchange = getElement("among").onchange = () => {
  if (getElement("title").value) getElement("form").requestSubmit();
};
getElement("error").lastElementChild.onclick = clearError;
addEventListener("error", showError); // Such as a full localStorage, which must not lose a review silently.
getElement("parent").addEventListener("input", () => (state.parentId = null));
attachTopicPicker(getElement("parent"), (topic) => {
  getElement("parent").value = topic.name;
  state.parentId = topic.id;
});
attachTopicPicker(getElement("missing"), (topic) => {
  getElement("missing").value = "";
  setDecision(state.request, topic, true);
  renderTopics();
});
showModel().catch(showError);
initializeReviews(renderTopics);
