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
 * An element with `data-own` is filled by other code, and left alone.
 */
export function patch(parent, ...children) {
  const wanted = nodes(children);
  const present = [...parent.childNodes];
  present.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((next, index) => {
    const node = present[index];
    if (!node) parent.append(next);
    else if (node.nodeName !== next.nodeName) node.replaceWith(next);
    else if (node.nodeType === Node.TEXT_NODE) node.data === next.data || (node.data = next.data);
    else if (!node.isEqualNode(next) && !(node.dataset.own && node.dataset.own === next.dataset.own))
      update(node, next);
  });
}

function update(node, next) {
  for (const name of node.getAttributeNames()) {
    if (!next.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  patch(node, [...next.childNodes]);
}

export const byId = (id) => document.getElementById(id);
