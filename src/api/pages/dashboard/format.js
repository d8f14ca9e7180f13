// Turns numbers and times into words.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;

/** @param {number | null | undefined} n */
export const count = (n) => n?.toLocaleString("en") ?? "unknown";

/** @param {number} n @param {string} one */
export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

/**
 * Joins the parts that are there.
 * @param {(string | false | null | undefined)[]} parts
 */
export const words = (...parts) => parts.filter(Boolean).join(" · ");

/**
 * `writes_refused` becomes `Writes refused`.
 * @param {string} code
 */
export const title = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");

/** @param {number | null | undefined} bytes */
export function size(bytes) {
  if (bytes == null) return "unknown";
  const power = Math.floor(Math.log2(Math.max(bytes, 1)) / 10);
  return `${Number((bytes / 1024 ** power).toFixed(1))}\u00a0${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

/** @param {number} millis @param {number} units How many units to show, from the largest. */
export function duration(millis, units = 4) {
  const seconds = Math.floor(millis / SECOND);
  const parts = { d: seconds / 86400, h: (seconds / 3600) % 24, min: (seconds / 60) % 60, s: seconds % 60 };
  const shown = Object.entries(parts)
    .filter(([, n]) => n >= 1)
    .slice(0, units);
  return shown.map(([unit, n]) => `${Math.floor(n)} ${unit}`).join(" ") || "0 s";
}

/**
 * Keeps the offset that the service sent: midnight in its zone must read 00:00 in any browser.
 * @param {string} time
 */
export const instant = (time) =>
  time.replace(/T(\d\d:\d\d)(?::00|(:\d\d))(?:\.\d+)?/, " $1$2 ").replace(/Z$|\+00:00$/, "UTC");
