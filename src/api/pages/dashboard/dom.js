// Builds elements and puts them on the page. Strings become text nodes, so no key or value is ever read as markup.

import { count } from "./format.js";

/** @typedef {Node | string | false | null | undefined} Child What is false or missing is left out. */

/** @type {Record<string, string>} */
export const TONES = { critical: "bad", failed: "bad", warning: "warn", cancelled: "warn", done: "good" };
const MAX_ROWS = 50;

/** @param {string} selector @param {ParentNode} within */
export const find = (selector, within = document) => /** @type {HTMLElement} */ (within.querySelector(selector));

/** @param {ParentNode} form @param {string} name */
export const field = (form, name) => /** @type {HTMLInputElement} */ (find(`[name=${name}]`, form));

/** @param {Child[]} children */
const nodes = (children) =>
  children.flatMap((child) => (child ? [typeof child === "string" ? new Text(child) : child] : []));

/** @param {string} selector A tag and its classes, as in `p.muted`. @param {Child[]} children */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = Object.assign(document.createElement(tag), { className: classes.join(" ") });
  element.append(...nodes(children));
  return element;
}

/** @param {Child[]} children */
export const note = (...children) => make("p.muted", ...children);
/** @param {Child[]} children */
export const item = (...children) => make("div.item", ...children);
/** @param {Child[]} children */
export const split = (...children) => make("div.split", ...children);
/** @param {string} word */
export const badge = (word) => make(`span.badge.${TONES[word] ?? ""}`, word);
/** @param {string | null | undefined} message */
export const failure = (message) => message && Object.assign(make("p.bad", message), { role: "alert" });

/**
 * @param {string} text
 * @param {string} label Says what the button acts on, and so tells it from all others.
 * @param {() => unknown} onclick
 */
export const button = (text, label, onclick, tone = "") =>
  Object.assign(make(`button.${tone}`, text), { ariaLabel: label, onclick });

/**
 * @template T
 * @param {T[]} all @param {(one: T) => Node} row @param {string} ifNone
 */
export function rows(all, row, ifNone) {
  if (all.length === 0) return [note(ifNone)];
  return [
    ...all.slice(0, MAX_ROWS).map(row),
    all.length > MAX_ROWS && note(`${count(all.length - MAX_ROWS)} more are not shown.`),
  ];
}

/** @param {Record<string, string>} values */
export const figures = (values) =>
  make(
    "dl.figures",
    ...Object.entries(values).map(([name, value]) => make("div", make("dt", name), make("dd", value))),
  );

/** @param {"meter" | "progressbar"} role @param {string} label @param {number} share From 0 to 1. */
export function bar(role, label, share, tone = "") {
  const percent = Math.min(share, 1) * 100;
  const fill = make("div");
  fill.style.width = `${percent}%`;
  return Object.assign(make(`div.bar.${tone}`, fill), { role, ariaLabel: label, ariaValueNow: percent.toFixed() });
}

/**
 * Changes only what differs, so that drawing again costs no click, focus or selection.
 * @param {Node} parent
 * @param {Child[]} children
 */
export function update(parent, children) {
  const shown = [...parent.childNodes];
  const wanted = nodes(children);
  wanted.forEach((node, i) => {
    const old = shown[i];
    if (!old) parent.appendChild(node);
    else if (old instanceof HTMLElement && node instanceof HTMLElement && standsFor(old, node)) patch(old, node);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
  shown.slice(wanted.length).forEach((extra) => extra.remove());
}

/**
 * Labels must agree, so that a focused button never turns into one that deletes something else.
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 */
const standsFor = (old, fresh) => old.tagName === fresh.tagName && old.ariaLabel === fresh.ariaLabel;

/** @param {HTMLElement} old @param {HTMLElement} fresh */
function patch(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // `open` is the reader's own choice, on a <details>.
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    // The page's policy refuses styles that are set as an attribute.
    else if (name === "style") old.style.cssText = value;
    else old.setAttribute(name, value);
  }
  old.onclick = fresh.onclick;
  update(old, [...fresh.childNodes]);
}
