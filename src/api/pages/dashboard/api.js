// Calls the public API with this tab's token. The types of its answers are generated from the OpenAPI document.

/** @import { Answer, ReadPath, Schemas } from "curfew-answers" */

import { SECOND } from "./format.js";

const TOKEN_KEY = "curfew-token";
const TIME_LIMIT = 30 * SECOND;

/** A call that got no answer at all. */
export class Silence extends Error {}

export const session = {
  token: () => sessionStorage.getItem(TOKEN_KEY),
  /**
   * People paste the header's whole value, too.
   * @param {string} text
   */
  signIn: (text) => sessionStorage.setItem(TOKEN_KEY, text.trim().replace(/^bearer\s+/i, "")),
  signOut: () => sessionStorage.removeItem(TOKEN_KEY),
  /** Called when the service wants a token, or a better one. @type {(why: string) => void} */
  onRefusal: () => {},
};

/**
 * Gives a successful response, or throws an error whose message is for the reader.
 * @param {string} path
 * @param {{method?: string, body?: object, signal?: AbortSignal, timeLimit?: number}} options
 */
export async function call(path, { method = "GET", body, signal, timeLimit = TIME_LIMIT } = {}) {
  const token = session.token();
  const response = await fetch(`.${path}`, {
    method,
    headers: {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { "content-type": "application/json" }),
    },
    body: JSON.stringify(body),
    cache: "no-store",
    signal: AbortSignal.any([AbortSignal.timeout(timeLimit), ...(signal ? [signal] : [])]),
  }).catch(() => Promise.reject(new Silence("Curfew is not answering")));
  if (response.ok) return response;

  const problem = await response.json().catch(() => null);
  const detail = problem?.detail ?? `the answer was HTTP ${response.status}`;
  const refused = response.status === 401 || response.status === 403;
  // Before any token is given, a 401 is no news. One for an earlier token says nothing about the present one.
  if (refused && token === session.token()) session.onRefusal(token || response.status === 403 ? detail : "");
  throw new Error(detail);
}

/**
 * @template {ReadPath} Path
 * @param {Path} path @param {AbortSignal} signal @param {Record<string, string>} query
 * @returns {Promise<Answer<Path>>}
 */
export async function read(path, signal, query = {}) {
  return (await call(`${path}?${new URLSearchParams(query)}`, { signal })).json();
}

/**
 * A key that is missing is a result, and any other failure is thrown.
 * @param {Schemas["BatchOperation"][]} operations @param {AbortSignal} [signal]
 */
export async function batch(operations, signal) {
  /** @type {Schemas["BatchResults"]} */
  const { results } = await (await call("/v1/batch", { method: "POST", body: { operations }, signal })).json();
  const failed = results.find(({ status }) => status >= 400 && status !== 404);
  if (failed) throw new Error(failed.detail ?? undefined);
  return results;
}

/**
 * @param {string} method
 * @param {string} path After `/v1/admin/sweeps`.
 * @param {{body?: object, signal?: AbortSignal}} options
 * @returns {Promise<Schemas["Sweep"]>}
 */
export const callSweeps = async (method, path, options = {}) =>
  (await call(`/v1/admin/sweeps${path}`, { method, ...options })).json();

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
