// A plan's changes, grouped by action.

/** @import { Change, PolicyResult } from "./types.js" */
/** @import { Tone } from "./widgets.js" */
import { attributeTable, textOf } from "./attributes.js";
import { h } from "./dom.js";
import { badge, button, card, notice } from "./widgets.js";

const PAGE = 100;
/** So many of each group are unfolded at first. */
export const UNFOLDED = 10;

/** @type {Record<string, [title: string, sign: string, tone: Tone]>} */
const ACTIONS = {
  destroy: ["Destroy", "−", "bad"],
  replace: ["Replace", "±", "bad"],
  forgetAndCreate: ["Remove from the state and create again", "±", "bad"],
  forget: ["Remove from the state", "·", "warn"],
  invoke: ["Invoke", "!", "warn"],
  update: ["Change in place", "~", "warn"],
  create: ["Create", "+", "good"],
  import: ["Import", "←", "busy"],
  move: ["Move", "→", "busy"],
  read: ["Read", "≤", "idle"],
  output: ["Outputs", "=", "idle"],
  drift: ["Changed outside the engine", "!", "idle"],
};

/** @type {Record<PolicyResult["effect"], [string, Tone]>} */
const EFFECTS = { Deny: ["Denied", "bad"], RequireApproval: ["Needs approval", "accent"], Warn: ["Warning", "warn"] };

/**
 * @param {PolicyResult} it
 * @returns {[string, Tone]}
 */
function verdict(it) {
  const [words, tone] = EFFECTS[it.effect];
  return it.audit ? [`${words} (audit)`, "idle"] : [words, tone];
}

/**
 * @param {PolicyResult} it
 * @param {string} [more]
 * @returns {HTMLElement}
 */
export function policyResult(it, more) {
  const [words, tone] = verdict(it);
  const rule = h("code", {}, `${it.policy}/${it.rule}`);
  return notice(
    tone,
    h("p", {}, h("strong", {}, words), " by ", rule, ": ", it.message),
    more && h("p", { class: "muted" }, more),
  );
}

/**
 * @param {Change[]} changes The server has put the most destructive first.
 * @param {PolicyResult[]} results
 * @returns {HTMLElement[]}
 */
export function groups(changes, results) {
  return [...new Set(changes.map((it) => it.action))].map((action) => {
    const [title, sign, tone] = ACTIONS[action] ?? ["Other", "?", "warn"];
    const all = changes.filter((it) => it.action === action);
    const list = h("div");
    const extend = () => {
      const shown = list.childElementCount;
      const next = all.slice(shown, shown + PAGE);
      list.append(
        ...next.map((it, index) =>
          change(
            it,
            h("span", { class: `sign ${tone}`, "aria-hidden": "true" }, sign),
            results,
            shown + index < UNFOLDED,
          ),
        ),
      );
      more.textContent = `Show more (${all.length - list.childElementCount} left)`;
      more.hidden = list.childElementCount === all.length;
    };
    const more = button("", extend, "more");
    extend();
    return card(`${title} (${all.length})`, list, more);
  });
}

/**
 * @param {Change} it
 * @param {PolicyResult[]} results
 * @returns {string} All that the screen shows of it, in lower case. A replacement destroys and creates.
 */
export function wordsOf(it, results) {
  const own = results.filter((result) => result.addresses?.includes(it.address));
  return [
    ACTIONS[it.action]?.[0],
    it.action,
    it.action === "replace" ? "destroy create" : "",
    it.address,
    ...it.notes,
    ...it.attributes.flatMap((row) => [
      row.path,
      textOf(row.before),
      textOf(row.after),
      row.forces ? "forces replacement" : "",
    ]),
    ...own.flatMap((result) => [verdict(result)[0], `${result.policy}/${result.rule}`, result.message]),
  ]
    .join(" ")
    .toLowerCase();
}

/**
 * @param {Change} it
 * @param {HTMLElement} sign
 * @param {PolicyResult[]} results
 * @param {boolean} isUnfolded
 * @returns {HTMLElement}
 */
function change(it, sign, results, isUnfolded) {
  const own = results.filter((result) => result.addresses?.includes(it.address));
  const badges = own.map(verdict).map(([words, tone]) => badge(tone, words));
  const summary = h(
    "summary",
    {},
    sign,
    h("code", {}, it.address),
    h("span", { class: "muted" }, it.notes.join("; ")),
    badges,
  );
  const details = h("details", { class: "change", open: isUnfolded }, summary);
  const unfold = () => {
    const attributes = it.attributes.length > 0 && attributeTable(it.attributes);
    details.append(h("div", {}, ...own.map((result) => policyResult(result)), attributes));
  };
  if (isUnfolded) unfold();
  else details.addEventListener("toggle", unfold, { once: true });
  return details;
}
