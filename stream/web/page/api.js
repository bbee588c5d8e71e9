// Calls the API, with the token if this tab has been given one.

export class Refusal extends Error {
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

async function request(method, path, query, body, seconds) {
  const headers = body ? { "content-type": "application/json" } : {};
  if (sessionStorage.token) headers.authorization = `Bearer ${sessionStorage.token}`;
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, {
    method,
    headers,
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(seconds * 1000),
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({ detail: response.statusText }));
  throw new Refusal(response.status, answer.detail);
}

export const get = async (path, query = {}) => (await request("GET", path, query, null, 8)).json();
export const send = (method, path, body, query = {}) => request(method, path, query, body, 40);

export async function download(file, query) {
  const response = await request("GET", `export/${file}`, query, null, 600);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download = file;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
