// Writes keys, parameters and values as Curfew takes them.
import { invalid } from "./errors.js";

export interface Request {
  method: "GET" | "PUT" | "POST" | "DELETE";
  target: string;
  body?: string | Uint8Array;
  headers?: Record<string, string>;
  /** How long Curfew may hold the call or work on it, beyond the usual time limit. */
  waitMs?: number;
  /** The code of an error that counts as an answer. */
  tolerate?: string;
  signal?: AbortSignal;
}

/** Curfew reads a plain number as seconds, so these get their unit. */
const DURATIONS = new Set(["ttl", "jitter", "stale", "hold", "wait", "maxAge", "grace"]);

export function checkKey(key: string): string {
  if (typeof key !== "string") throw new TypeError(`a key must be a string, not ${typeof key}`);
  // These three cannot be a URL's last segment: proxies would turn the call into another one.
  if (key === "" || key === "." || key === "..") throw invalid("a key may not be empty, `.` or `..`");
  return key;
}

function escape(text: string): string {
  if (!text.isWellFormed()) throw invalid("half of a surrogate pair is not Unicode text");
  return encodeURIComponent(text);
}

/** The parameters that are set, as a batch's JSON holds them. */
export function fields(params: object): Record<string, unknown> {
  const written: Record<string, unknown> = {};
  for (const [name, given] of Object.entries(params) as [string, unknown][]) {
    if (given === undefined || given === null || (Array.isArray(given) && given.length === 0)) continue;
    let value: unknown = given;
    if (given instanceof Date) value = given.toISOString();
    else if (typeof given === "number" && DURATIONS.has(name)) value = `${Math.ceil(given)}ms`;
    written[name === "maxAge" ? "max_age" : name] = value;
  }
  return written;
}

export function query(params: object): string {
  let text = "";
  for (const [name, value] of Object.entries(fields(params))) {
    text += `${text ? "&" : "?"}${escape(name)}=${escape(String(value))}`;
  }
  return text;
}

export function target(route: string, key: string, params?: object): string {
  return route + escape(checkKey(key)) + (params ? query(params) : "");
}

/** Bytes are stored as they are, and any other value as JSON. */
function encode(value: unknown): [body: string | Uint8Array, contentType: string] {
  if (value instanceof Uint8Array) return [value, "application/octet-stream"];
  const json = JSON.stringify(value) as string | undefined;
  if (json === undefined) throw new TypeError(`${typeof value} cannot be stored as JSON`);
  return [json, "application/json"];
}

export function putRequest(key: string, value: unknown, params: object, headers?: Request["headers"]): Request {
  const [body, contentType] = encode(value);
  return {
    method: "PUT",
    target: target("/v1/cache/", key, params),
    body,
    headers: { "content-type": contentType, ...headers },
  };
}

export function valueFields(value: unknown): object {
  const [body, content_type] = encode(value);
  return typeof body === "string" ? { text: body, content_type } : { base64: Buffer.from(body).toString("base64") };
}
