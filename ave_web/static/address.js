// The address is the one record of what is shown, so that reloading, sharing and Back all give the same view.

const listeners = [];

export const address = (name) => new URLSearchParams(location.search).get(name);

export function onMove(listener) {
  listeners.push(listener);
}

/** The present address with these parameters changed. An empty value removes one. */
export function linkTo(changes) {
  const query = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value == null || value === "") query.delete(name);
    else query.set(name, value);
  }
  return query.size ? `?${query}` : location.pathname;
}

/** Changes the view. With `replace`, Back skips the view that is left. */
export function go(link, replace = false) {
  if (new URL(link, location).search === location.search) return;
  history[replace ? "replaceState" : "pushState"](null, "", link);
  moved();
}

/** Writes a default into the address, without moving. */
export const pin = (changes) => history.replaceState(null, "", linkTo(changes));

function moved() {
  for (const listener of listeners) listener();
}

window.addEventListener("popstate", moved);
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-go]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
});
