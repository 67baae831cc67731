// Calls to /api. A failure is a Problem whose message names the cause and the fix.

import { t } from "./i18n.js";

export class Problem extends Error {
  constructor(message, code) {
    super(message);
    this.code = code;
  }
}

export const unreachable = () =>
  new Problem(t("Greenroom cannot be reached. Check that it is running, then try again."), "offline");

/** Work that must reach the server before any later change does, such as a delete. */
export const beforeChange = new Set();

export async function request(method, path, body, options = {}) {
  if (method !== "GET") for (const settle of beforeChange) await settle();
  const isJson = body !== undefined && !(body instanceof FormData);
  const response = await fetch(`/api${path}`, {
    ...options,
    method,
    body: isJson ? JSON.stringify(body) : body,
    headers: { ...(isJson && { "Content-Type": "application/json" }), ...options.headers },
  }).catch(() => Promise.reject(unreachable()));
  if (response.ok) return response;
  if (response.status === 401) {
    throw new Problem(t("You are signed out. Reload the page to sign in."), "unauthorized");
  }
  const problem = await response.json().catch(() => Promise.reject(unreachable()));
  throw new Problem(problem.detail, problem.code);
}

async function json(...call) {
  const response = await request(...call);
  return response.status === 204 ? null : response.json().catch(() => Promise.reject(unreachable()));
}

export const get = (path, query) => json("GET", query ? `${path}?${new URLSearchParams(query)}` : path);
export const post = (path, body) => json("POST", path, body);
export const put = (path, body) => json("PUT", path, body);
export const patch = (path, body) => json("PATCH", path, body);
export const remove = (path) => json("DELETE", path, undefined, { keepalive: true });

export function upload(method, path, file) {
  const form = new FormData();
  form.append("file", file);
  return json(method, path, form);
}

/** Every page of a listing such as "characters". */
export async function everything(plural, query = {}) {
  const found = [];
  for (let after; after !== null; ) {
    const page = await get(`/${plural}`, { ...query, limit: 1000, ...(after && { after }) });
    found.push(...page[plural]);
    after = page.next ?? null;
  }
  return found;
}
