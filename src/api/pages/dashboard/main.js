// Starts the dashboard: signs in where that is needed, and keeps the panels loading while they are in view.

import "./entries.js";
import "./forecast.js";
import "./lists.js";
import "./report.js";
import "./rules.js";
import "./sweeps.js";

import { session } from "./api.js";
import { find } from "./dom.js";
import { askAll, drawAll, loadAll, tick } from "./feed.js";
import { SECOND } from "./format.js";

const token = /** @type {HTMLInputElement} */ (find("#token"));
const inView = () => !document.hidden && !find("#panels").hidden;

/** @param {boolean} asking For a token, in place of the panels. */
function showSignIn(asking) {
  find("#sign-in").hidden = !asking;
  find("#panels").hidden = find("#refresh").hidden = asking;
  find("#sign-out").hidden = asking || !session.token();
}

function start() {
  showSignIn(false);
  askAll();
}

function refresh() {
  loadAll();
  drawAll();
}

session.onRefusal = (why) => {
  find("#refusal").textContent = why;
  showSignIn(true);
  token.focus();
};

find("#sign-in").onsubmit = () => {
  session.signIn(token.value);
  token.value = "";
  start();
};

find("#sign-out").onclick = () => {
  session.signOut();
  location.reload();
};

find("#refresh").onclick = refresh;
document.onsubmit = (event) => event.preventDefault();
document.onvisibilitychange = () => inView() && refresh();
setInterval(() => inView() && tick(), SECOND);
start();
