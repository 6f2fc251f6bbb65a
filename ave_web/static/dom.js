// Builds and updates the page. Data only ever becomes a text node or an attribute's value, never markup.

const SVG_TAGS = new Set(["svg", "g", "path", "line", "rect", "circle", "text"]);

/** `h("p.note", {title: "x"}, "text", child)`. The attributes may be left out; null and false are skipped. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const attributes = rest[0] && Object.getPrototypeOf(rest[0]) === Object.prototype ? rest.shift() : {};
  if (classes.length) node.setAttribute("class", classes.join(" "));
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) node.setAttribute(name, value);
  }
  node.append(...nodes(rest));
  return node;
}

function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false)
    .map((child) => (child instanceof Node ? child : document.createTextNode(String(child))));
}

/**
 * Gives `parent` these children, changing only what differs, so that focus, selection and scrolling survive.
 * An element with `data-own` is filled by other code, and left alone. One with `data-key` stays with its key, so
 * that neither the focus nor typed text passes to another row.
 */
export function patch(parent, ...children) {
  const wanted = nodes(children);
  const keys = new Set(wanted.map(keyOf));
  for (const node of [...parent.childNodes]) if (keyOf(node) && !keys.has(keyOf(node))) node.remove();
  const keyed = new Map([...parent.childNodes].filter(keyOf).map((node) => [keyOf(node), node]));
  let place = parent.firstChild;
  for (const next of wanted) {
    const fits = place && !keyOf(place) && place.nodeName === next.nodeName;
    const node = keyOf(next) ? keyed.get(keyOf(next)) : fits && place;
    if (node && node === place) place = place.nextSibling;
    else parent.insertBefore(node || next, place);
    if (node) reconcile(node, next);
    else if (place && !keyOf(place) && !keyOf(next)) place = removed(place);
  }
  while (place) place = removed(place);
}

/** Removes a node, and gives the one after it. */
function removed(node) {
  const following = node.nextSibling;
  node.remove();
  return following;
}

const keyOf = (node) => node.dataset?.key;

function reconcile(node, next) {
  if (node.nodeType === Node.TEXT_NODE) node.data === next.data || (node.data = next.data);
  else if (!node.isEqualNode(next) && !(node.dataset.own && node.dataset.own === next.dataset.own)) update(node, next);
}

function update(node, next) {
  for (const name of node.getAttributeNames()) {
    if (!next.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patch(node, [...next.childNodes]);
}

export const byId = (id) => document.getElementById(id);
export const on = (id, type, handler) => byId(id).addEventListener(type, handler);
