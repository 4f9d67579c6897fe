export const getElement = (id) => document.getElementById(id);

/** Text always goes through `textContent` or `append`, so markup in a topic or a question stays text. */
export function createElement(tagName, properties = {}, children = []) {
  const element = Object.assign(document.createElement(tagName), properties);
  element.append(...children);
  return element;
}

export const formatAncestors = (path) => path.slice(0, -1).map((name) => `${name} ›`).join(" ");

/** An Enter that confirms an input method's candidate is not a command. Safari marks it only by key code 229. */
export const isComposing = (event) => event.isComposing || event.keyCode === 229;
