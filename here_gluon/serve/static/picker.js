import { clearError, createSignalFactory, fetchJson, showError } from "./api.js";
import { createElement, formatAncestors, isComposing } from "./dom.js";

const OPTION_LIMIT = 8;

/** Make `input` a combobox over GET /topics. The list is in the page's flow, so nothing clips it. */
export function attachTopicPicker(input, onSelect) {
  const list = createElement("ul", { id: `${input.id}-options`, role: "listbox", ariaLabel: "Topics", hidden: true });
  const summary = createElement("p", { className: "muted", hidden: true });
  const createSignal = createSignalFactory();
  let topics = [];
  let activeIndex = -1;

  function activateOption(index) {
    activeIndex = index;
    [...list.children].forEach((option, i) => (option.ariaSelected = i === index));
    input.ariaActiveDescendantElement = list.children[index] ?? null;
    list.children[index]?.scrollIntoView({ block: "nearest" });
  }

  function renderOptions(matches, message) {
    topics = matches;
    list.replaceChildren(...topics.map(createOption));
    list.hidden = !topics.length;
    input.ariaExpanded = !list.hidden;
    summary.textContent = message;
    summary.hidden = !message;
    activateOption(-1);
  }

  function closeList() {
    createSignal();
    renderOptions([], "");
  }

  function selectTopic(topic) {
    closeList();
    onSelect(topic);
  }

  function createOption(topic) {
    const label = topic.id === topic.name ? topic.name : `${topic.name} (${topic.id})`;
    return createElement("li", { role: "option", onclick: () => selectTopic(topic) }, [
      createElement("span", { textContent: label }),
      createElement("span", { className: "muted", textContent: formatAncestors(topic.path) }),
    ]);
  }

  async function searchTopics() {
    if (!input.value.trim()) return closeList();
    const query = new URLSearchParams({ q: input.value, limit: OPTION_LIMIT });
    const response = await fetchJson(`topics?${query}`, { signal: createSignal() });
    const hiddenCount = response.total - response.topics.length;
    clearError();
    const overflowMessage = hiddenCount ? `${hiddenCount.toLocaleString("en")} more match. Keep typing.` : "";
    renderOptions(response.topics, response.total ? overflowMessage : "No topic matches.");
  }

  Object.assign(input, { role: "combobox", autocomplete: "off", ariaExpanded: false });
  input.setAttribute("aria-controls", list.id);
  input.closest(".picker").append(list, summary);
  input.addEventListener("input", () => searchTopics().catch(showError));
  input.addEventListener("keydown", (event) => {
    if (isComposing(event) || !topics.length) return;
    if (event.key === "ArrowDown") activateOption((activeIndex + 1) % topics.length);
    else if (event.key === "ArrowUp") activateOption((activeIndex > 0 ? activeIndex : topics.length) - 1);
    else if (event.key === "Enter") selectTopic(topics[Math.max(activeIndex, 0)]);
    else if (event.key === "Escape") closeList();
    else return;
    event.preventDefault();
  });
  // On a click, not on blur: closing at mousedown would move the clicked control away before mouseup.
  document.addEventListener("click", (event) => event.target !== input && closeList());
}
