// Calls the API. Paths are relative, so that the page also works under a proxy's prefix.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem("ave-token") !== null;
export const setToken = (token) => sessionStorage.setItem("ave-token", token.trim());

/** Takes the token from a link that signs in, and removes it from the address. Says whether there was one. */
export function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  setToken(token);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

async function call(route, parameters, { headers, signal, ...options }) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null));
  const signed = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem("ave-token")}` } : {};
  const limits = [signal, AbortSignal.timeout(60_000)].filter(Boolean);
  let response, text;
  try {
    const request = { ...options, headers: { ...headers, ...signed }, signal: AbortSignal.any(limits) };
    response = await fetch(`v1/${route}?${query}`, request);
    text = await response.text();
  } catch {
    throw new Refusal(0, "The server does not answer");
  }
  if (response.ok) return text;
  throw new Refusal(response.status, parsed(text)?.error ?? `The server answered ${response.status}`);
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

function json(text) {
  const body = parsed(text);
  if (body === null) throw new Refusal(0, "The server's answer is not JSON");
  return body;
}

export const get = async (route, parameters = {}, signal) => json(await call(route, parameters, { signal }));

export async function post(event) {
  const options = { method: "POST", body: JSON.stringify(event), headers: { "Content-Type": "application/json" } };
  return json(await call("events", {}, options));
}

/** Saves an answer as a file. A plain link would not carry the token. */
export async function download(route, parameters, filename) {
  const href = URL.createObjectURL(new Blob([await call(route, parameters, {})]));
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
