// Reviewing a plan. Once it is on the screen it stays, so that an answer is never given to one that nobody has read.

/** @import { Live } from "./api.js" */
/** @import { Subject } from "./subject.js" */
/** @import { Change, Plan, PolicyResult } from "./types.js" */
import { groups, policyResult, UNFOLDED } from "./changes.js";
import { fill, h, parameter, setParameter } from "./dom.js";
import { review } from "./review.js";
import { card, counts, empty, notice, placeholder, revision, scrolling } from "./widgets.js";

/**
 * @param {Subject} subject
 * @returns {HTMLElement[]}
 */
export function planTab(subject) {
  const which = new URLSearchParams(["run", "pr"].map((name) => [name, parameter(name)]).filter(([, value]) => value));
  /** @type {Live<Plan>} Its summary is written a moment after its text. */
  const plan = subject.live(`/plan?${which}`, (it) => (it.summary ? null : 3000));
  const element = h("div");
  let shown = "";
  plan.follow(() => {
    const now = plan.value ? `${plan.value.run} ${Boolean(plan.value.summary)}` : "";
    if (!plan.value) fill(element, h("div", { class: "card" }, placeholder(plan.problem)));
    else if (now !== shown) element.replaceChildren(whole(subject, plan.value));
    shown = now;
  });
  return [element];
}

/**
 * @param {Subject} subject
 * @param {Plan} plan
 * @returns {HTMLElement}
 */
function whole(subject, plan) {
  const { summary } = plan;
  const results = summary?.policyResults ?? [];
  const list = h("div", { class: "stack" });
  const filter = h("input", {
    type: "search",
    name: "q",
    value: parameter("q"),
    placeholder: "Filter by address, attribute or value",
    "aria-label": "Filter the changes",
  });
  const draw = () => {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    const matching = plan.changes.filter((it) => words.every((word) => mentions(it, word)));
    const none =
      plan.changes.length > 0 && !matching.length && h("div", { class: "card" }, empty("No change matches."));
    const left = plan.changes.length - matching.length;
    const hidden =
      left > 0 &&
      matching.length > 0 &&
      notice("warn", `The filter hides ${left} of ${plan.changes.length} changes. An approval covers them all.`);
    list.replaceChildren(...[hidden, none].filter((it) => it !== false), ...groups(matching, results));
  };
  filter.addEventListener("input", () => {
    setParameter("q", filter.value);
    draw();
  });
  draw();

  const wanted = parameter("id");
  const changes = [
    wanted &&
      wanted !== summary?.id &&
      notice("warn", `Your link was for plan ${wanted}, which no longer waits. This is the latest plan.`),
    plan.isCut &&
      notice("bad", "This plan was too large to keep whole, so not all of its changes show. The counts are whole."),
    h("div", { class: "plan-head" }, heading(plan), plan.changes.length > 0 && filter),
    ...results.filter((it) => !isInSight(it, plan)).map((it) => policyResult(it, concerns(it))),
    list,
    plan.rest &&
      (plan.changes.length
        ? folded("Notes, and the results of policies and checks", plan.rest)
        : card("Result", scrolling("Result", h("pre", {}, plan.rest)))),
    plan.withheld ? outline(plan.withheld, summary?.addresses) : folded("The plan as the engine shows it", plan.text),
  ];
  const answers = !parameter("pr") && review(subject, plan);
  return h("div", { class: answers ? "columns" : "" }, h("div", { class: "stack" }, changes), answers);
}

/**
 * @param {Plan} plan
 * @returns {HTMLElement}
 */
function heading({ run, summary }) {
  const title = parameter("pr") ? `Plan of pull request ${parameter("pr")}` : `Plan of run ${run}`;
  const cost = summary?.monthlyCostChange && h("span", { class: "muted" }, `${summary.monthlyCostChange} a month`);
  return h(
    "div",
    {},
    h("h2", {}, title),
    h("p", {}, summary && counts(summary), summary?.revision && revision(summary.revision), cost),
    summary?.provider &&
      h("p", {}, `With Provider ${summary.provider}`, summary.region && `, in region ${summary.region}`),
  );
}

/**
 * @param {string} refusal Why the changes themselves cannot be shown.
 * @param {string[]} addresses
 * @returns {HTMLElement}
 */
function outline(refusal, addresses = []) {
  const items = addresses.map((it) => h("li", {}, h("code", {}, it)));
  const why = notice("warn", h("strong", {}, "You see only what status says of this plan:"), ` ${refusal}`);
  return card("Among the resources that change", why, h("ul", { class: "lines" }, items));
}

/**
 * @param {string} title
 * @param {string} text
 * @returns {HTMLElement}
 */
function folded(title, text) {
  const details = h("details", { class: "card change" }, h("summary", {}, title));
  details.addEventListener("toggle", () => details.append(scrolling(title, h("pre", {}, text))), { once: true });
  return details;
}

/**
 * @param {PolicyResult} it
 * @param {Plan} plan
 * @returns {boolean} Whether it stands beside all that it concerns, in a plan so short that nothing is folded.
 */
function isInSight({ addresses = [] }, { changes }) {
  const isShown = addresses.length > 0 && addresses.every((address) => changes.some((it) => it.address === address));
  return isShown && changes.length < UNFOLDED;
}

/**
 * @param {PolicyResult} it
 * @returns {string}
 */
function concerns({ addresses = [], count }) {
  return (
    addresses.join(", ") + (addresses.length && count > addresses.length ? ` and ${count - addresses.length} more` : "")
  );
}

/**
 * @param {Change} it
 * @param {string} word In lower case.
 * @returns {boolean}
 */
function mentions(it, word) {
  /** @type {(text: string) => boolean} */
  const has = (text) => text.toLowerCase().includes(word);
  return has(it.address) || has(it.action) || it.rows.some((row) => has(row.name) || has(row.before) || has(row.after));
}
