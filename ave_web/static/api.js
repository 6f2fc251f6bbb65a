// Reads the API. Paths are relative, so that the page also works under a proxy's prefix.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem("ave-token") !== null;
export const setToken = (token) => sessionStorage.setItem("ave-token", token.trim());

export async function get(route, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null));
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem("ave-token")}` } : {};
  let response;
  try {
    response = await fetch(`v1/${route}?${query}`, { headers, signal: AbortSignal.timeout(60_000) });
  } catch {
    throw new Refusal(0, "The server does not answer");
  }
  const body = await response.json().catch(() => null);
  if (response.ok && body) return body;
  throw new Refusal(response.status, body?.error ?? `The server answered ${response.status}`);
}

/** Keeps the view in the address, so that a link opens the same pool, range and explanation. */
export function remember(name, value) {
  const url = new URL(location);
  if (value == null) url.searchParams.delete(name);
  else url.searchParams.set(name, value);
  history.replaceState(null, "", url);
}

export const remembered = (name) => new URLSearchParams(location.search).get(name);
