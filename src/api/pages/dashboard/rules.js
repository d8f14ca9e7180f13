// The fields of an expiry rule, which two forms share, and the panel that previews one.

/** @import { Answer } from "curfew-answers" */

import { read } from "./api.js";
import { field, find, make, note, split } from "./dom.js";
import { Feed } from "./feed.js";
import { MINUTE, duration, instant } from "./format.js";

find("#zones").append(...Intl.supportedValuesOf("timeZone").map((zone) => new Option(zone)));

/**
 * Puts a rule's fields into a form, and gives the function that reads them as parameters.
 * @param {HTMLElement} form
 */
export function addRuleFields(form) {
  const fields = find(".rule-fields", form);
  fields.append(/** @type {HTMLTemplateElement} */ (find("#rule-fields")).content.cloneNode(true));
  const [expires, argument, anchor, until] = ["expires", "argument", "anchor", "until"].map((name) =>
    field(fields, name),
  );
  const chosen = () => find(":checked", expires).dataset;

  expires.oninput = () => Object.assign(argument, { hidden: !chosen().example, value: chosen().example ?? "" });
  // An anchor counts days or longer periods, in the rule or in its ceiling.
  fields.oninput = () => (anchor.hidden = !("anchors" in chosen()) && !until.value.trim());

  return () => {
    const given = [...fields.querySelectorAll("input")].filter((input) => !input.hidden && input.value.trim());
    const named = given.map((input) => [input === argument ? expires.value : input.name, input.value.trim()]);
    return /** @type {Record<string, string>} */ ({ expires: expires.value, ...Object.fromEntries(named) });
  };
}

/** @param {Answer<"/v1/expiry">} preview @param {{age: number}} state */
function view({ tz, expires_at, ttl_ms, following }, { age }) {
  const left = (ttl_ms ?? 0) - age;
  return [
    make("strong", expires_at ? instant(expires_at) : "never"),
    split(expires_at && make("p.countdown", left > 0 ? `in ${duration(left)}` : "already passed"), note(tz)),
    ...following.map((deadline) => note(`then ${instant(deadline)}`)),
  ];
}

const form = find("#preview-form");
const readRule = addRuleFields(form);

const feed = new Feed({
  load: (signal) => read("/v1/expiry", signal, readRule()),
  // When the countdown runs out, the rule's next deadline takes its place.
  every: ({ ttl_ms }) => Math.min(ttl_ms || MINUTE, MINUTE),
  views: { preview: view },
});

form.oninput = () => feed.ask();
