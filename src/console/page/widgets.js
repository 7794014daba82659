// The small pieces that several screens have.

/** @import { Live, Problem } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { PlanSummary, Standing } from "./types.js" */
import { fill, h, part } from "./dom.js";

/** @typedef {"good" | "busy" | "idle" | "warn" | "bad" | "accent"} Tone */

/**
 * @param {Tone} tone
 * @param {string} text
 * @returns {HTMLElement}
 */
export function badge(tone, text) {
  return h("span", { class: `badge ${tone}` }, text);
}

/**
 * @param {Standing} it
 * @returns {Tone}
 */
export function toneOf(it) {
  /** @type {Record<string, Tone>} By the attention, or else by the kind of reason. */
  const tones = {
    AwaitingApproval: "accent",
    Failed: "bad",
    Stalled: "bad",
    MissingReference: "warn",
    Drifted: "warn",
    Ready: "good",
    Working: "busy",
  };
  return tones[it.attention ?? it.kind ?? ""] ?? "idle";
}

/**
 * @param {Standing} it
 * @returns {HTMLElement}
 */
export function reasonBadge(it) {
  const { attention, reason, kind } = it;
  // The reason says what is going on now. A failure or a drift may be older.
  const isTold = attention === reason || kind === "Failed" || kind === "Blocked" || attention === "MissingReference";
  const words = kind === "Ready" ? [attention ?? reason] : [!isTold && attention, reason];
  const badges = words.map((word) => word && badge(word === reason && words[0] ? "idle" : toneOf(it), word));
  return h("span", { class: "badges" }, it.isDeleted && badge("bad", "Deleted"), badges);
}

/**
 * @param {string} key What tells it from its siblings when they are brought up to date.
 * @param {HTMLElement} element
 * @returns {HTMLElement}
 */
export function keyed(key, element) {
  element.dataset.key = key;
  return element;
}

/**
 * @param {string} label
 * @param {string} text
 * @returns {HTMLElement} It scrolls if the text is long.
 */
export function value(label, text) {
  const code = h("code", {}, text);
  return text.length > 300 || text.split("\n").length > 6 ? scrolling(label, code) : code;
}

/**
 * @param {{ namespace: string, name: string }} it
 * @returns {string}
 */
export function pathOf(it) {
  return `/configurations/${encodeURIComponent(it.namespace)}/${encodeURIComponent(it.name)}`;
}

const RELATIVE = new Intl.RelativeTimeFormat("en", { style: "short" });
const EXACT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

/**
 * @param {string} timestamp
 * @returns {HTMLElement}
 */
export function time(timestamp) {
  const date = new Date(timestamp);
  const minutes = (date.getTime() - Date.now()) / 60_000;
  /** @type {[Intl.RelativeTimeFormatUnit, number]} */
  const [unit, length] =
    Math.abs(minutes) < 90 ? ["minute", 1] : Math.abs(minutes) < 2160 ? ["hour", 60] : ["day", 1440];
  const words = Math.abs(minutes) < 1 ? "just now" : RELATIVE.format(Math.round(minutes / length), unit);
  return h("time", { datetime: timestamp, title: EXACT.format(date) }, words);
}

/**
 * @param {string} whole
 * @returns {HTMLElement}
 */
export function revision(whole) {
  return h("code", { title: whole }, whole.replace(/([0-9a-f]{12})[0-9a-f]{28,}$/, "$1"));
}

/**
 * @param {string} text What it has between backticks is shown as code.
 * @returns {HTMLElement}
 */
export function prose(text) {
  const parts = text.split(/`([^`\n]+)`/).map((it, index) => (index % 2 ? h("code", {}, it) : it));
  return h("p", { class: "message" }, parts);
}

/**
 * @param {PlanSummary} plan
 * @returns {HTMLElement}
 */
export function counts(plan) {
  /** @type {[number | undefined, string, Tone][]} */
  const all = [
    [plan.add, "add", "good"],
    [plan.change, "change", "warn"],
    [plan.destroy, "destroy", "bad"],
    [plan.import, "import", "busy"],
    [plan.move, "move", "busy"],
    [plan.forget, "forget", "bad"],
  ];
  const some = all
    .filter(([count]) => count)
    .map(([count, verb, tone]) => h("span", { class: tone }, `${count} to ${verb}`));
  return h("span", { class: "counts" }, some.length ? some : h("span", { class: "idle" }, "No resource changes"));
}

/**
 * @param {Tone} tone
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElement}
 */
export function notice(tone, ...children) {
  return h("div", { class: `notice ${tone}` }, ...children);
}

/**
 * @param {Child[]} children
 * @returns {HTMLElement}
 */
export function empty(...children) {
  return h("p", { class: "empty" }, ...children);
}

/**
 * What stands in for an answer that has not come.
 * @param {Problem | null} problem
 * @returns {HTMLElement}
 */
export function placeholder(problem) {
  if (!problem) return h("p", { class: "empty loading" }, "Loading…");
  if (problem.isOutage) return empty("This is not known now. It shows as soon as the connection is back.");
  if (problem.status !== 403) return empty(problem.message);
  return h(
    "p",
    { class: "empty forbidden" },
    h("strong", {}, "You may not see this."),
    h("small", {}, problem.message),
  );
}

/**
 * An element that always shows the latest answer.
 * @template T
 * @param {Live<T>} live
 * @param {(value: T) => Child | Child[]} render
 * @returns {HTMLElement}
 */
export function showing(live, render) {
  const element = h("div");
  live.follow(() => fill(element, live.value === undefined ? placeholder(live.problem) : render(live.value)));
  return element;
}

/**
 * @param {string} title
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElement}
 */
export function card(title, ...children) {
  return h("section", { class: "card" }, h("h2", {}, title), ...children);
}

/**
 * @param {string} kind Its class.
 * @param {string[]} headings
 * @param {HTMLElement[]} rows
 * @returns {HTMLElement}
 */
export function table(kind, headings, rows) {
  const head = headings.map((it) => h("th", { scope: "col" }, it));
  return h("table", { class: kind }, h("thead", {}, h("tr", {}, head)), h("tbody", {}, rows));
}

/**
 * @param {(Child | Child[])[]} cells
 * @returns {HTMLElement}
 */
export function row(...cells) {
  const [first, ...others] = cells;
  return h("tr", {}, h("th", { scope: "row" }, first), ...others.map((it) => h("td", {}, it)));
}

/**
 * It can be scrolled by keyboard.
 * @param {string} label
 * @param {HTMLElement} content
 * @returns {HTMLElement}
 */
export function scrolling(label, content) {
  return h("div", { class: "scrolling", tabindex: 0, role: "group", "aria-label": label }, content);
}

/**
 * @param {string} label
 * @param {() => void} click
 * @param {string} [kind] Its class.
 * @returns {HTMLElement}
 */
export function button(label, click, kind) {
  return h("button", { type: "button", class: kind, click }, label);
}

/**
 * @param {string} title
 * @param {string} consequence
 * @param {string} yes The button that goes ahead.
 * @returns {Promise<boolean>}
 */
export function confirmed(title, consequence, yes) {
  const dialog = h("dialog", { "aria-label": title }, h("h2", {}, title), h("p", {}, consequence));
  const answers = [button("Back", () => dialog.close()), button(yes, () => dialog.close("yes"), "primary")];
  dialog.append(h("div", { class: "buttons" }, answers));
  part("main").append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}

/**
 * Bad news stays until it is dismissed.
 * @param {"good" | "bad"} tone
 * @param {string} text
 * @returns {void}
 */
export function toast(tone, text) {
  const message = notice(tone, h("p", {}, text));
  message.append(button("Dismiss", () => message.remove(), "quiet"));
  part("toast").replaceChildren(message);
  if (tone === "good") setTimeout(() => message.remove(), 8000);
}
