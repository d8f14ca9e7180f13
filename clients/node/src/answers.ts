// Reads Curfew's JSON and stored values into JavaScript's own types.
import type { Deadline, Windows } from "./types.js";

/** The fields of every JSON answer, error, batch result and event. Each has only some. */
export interface Fields {
  status: number;
  code?: string;
  detail?: string;
  id: string;
  key: string;
  lease: string;
  cursor: string;
  deleted: number;
  members: number;
  value: number;
  remaining?: number | null;
  expires_at: string | null;
  ttl_ms: number | null;
  content_type: string;
  json?: unknown;
  text?: string;
  base64?: string;
  windows?: Record<string, { max: number; value: number; remaining: number; resets_at: string }>;
  results: Fields[];
  events: Fields[];
}

const UTF8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });
const JSON_TYPE = /^(application\/json|[^;]*\+json)\s*(;|$)/i;

/** JSON is parsed and text is decoded. Anything else stays bytes, as does what is not what it claims. */
export function decode(body: Buffer, contentType: string): unknown {
  try {
    if (JSON_TYPE.test(contentType)) return JSON.parse(body.toString());
    return /^text\//i.test(contentType) ? UTF8.decode(body) : body;
  } catch {
    return body;
  }
}

/** The value inside a batch's result or an event. */
export function valueOf({ json, text, base64, content_type }: Fields): unknown {
  if (base64 !== undefined) return decode(Buffer.from(base64, "base64"), content_type);
  return text === undefined ? json : decode(Buffer.from(text), content_type);
}

export function deadlineOf({ expires_at, ttl_ms }: Fields): Deadline {
  return { expiresAt: expires_at === null ? null : new Date(expires_at), ttlMs: ttl_ms };
}

export function windowsOf({ windows = {} }: Partial<Fields>): Windows {
  return Object.fromEntries(
    Object.entries(windows).map(([name, { max, value, remaining, resets_at }]) => [
      name,
      { max, value, remaining, resetsAt: new Date(resets_at) },
    ]),
  );
}
