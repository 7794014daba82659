// Reviewing a plan. Once it is on the screen it stays, so that an answer is never given to one that nobody has read.

/** @import { Live } from "./api.js" */
/** @import { Subject } from "./subject.js" */
/** @import { Diff, Plan, PolicyResult } from "./types.js" */
import { groups, policyResult, UNFOLDED, wordsOf } from "./changes.js";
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
  const diff = plan.diff ?? { changes: [], failedChecks: [], notes: "", isCut: false };
  const [filter, list] = searchable(diff, results);

  const wanted = parameter("id");
  const changes = [
    wanted &&
      wanted !== summary?.id &&
      notice("warn", `Your link was for plan ${wanted}, which no longer waits. This is the latest plan.`),
    diff.isCut && notice("bad", "This plan was too large to keep whole, so not all of it shows. The counts are whole."),
    h("div", { class: "plan-head" }, heading(plan), diff.changes.length > 0 && filter),
    ...diff.failedChecks.map(({ address, problems }) =>
      notice("warn", h("strong", {}, "Check failed:"), " ", h("code", {}, address), ` ${problems.join(" ")}`),
    ),
    ...results.filter((it) => !isInSight(it, diff)).map((it) => policyResult(it, concerns(it))),
    list,
    diff.notes.trim() && folded("Notes, and the results of policies and checks", diff.notes.trim()),
    plan.withheld ? outline(plan.withheld, summary?.addresses) : engineText(plan),
  ];
  const answers = !parameter("pr") && review(subject, plan);
  return h("div", { class: answers ? "columns" : "" }, h("div", { class: "stack" }, changes), answers);
}

/**
 * @param {Diff} diff
 * @param {PolicyResult[]} results
 * @returns {[filter: HTMLElement, list: HTMLElement]}
 */
function searchable({ changes }, results) {
  const list = h("div", { class: "stack" });
  const filter = h("input", {
    type: "search",
    name: "q",
    value: parameter("q"),
    placeholder: "Filter by address, attribute or value",
    "aria-label": "Filter the changes",
  });
  /** @type {string[] | undefined} */
  let texts;
  const draw = () => {
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (words.length) texts ??= changes.map((it) => wordsOf(it, results));
    const matching = changes.filter((_, index) => words.every((word) => texts?.[index]?.includes(word)));
    const none = changes.length > 0 && !matching.length && h("div", { class: "card" }, empty("No change matches."));
    const left = changes.length - matching.length;
    const hidden =
      left > 0 &&
      matching.length > 0 &&
      notice("warn", `The filter hides ${left} of ${changes.length} changes. An approval covers them all.`);
    list.replaceChildren(...[hidden, none].filter((it) => it !== false), ...groups(matching, results));
  };
  filter.addEventListener("input", () => {
    setParameter("q", filter.value);
    draw();
  });
  draw();
  return [filter, list];
}

/**
 * @param {Plan} plan
 * @returns {HTMLElement} It is unfolded if there is no other view.
 */
function engineText({ diff, text }) {
  const title = "The plan as the engine shows it";
  return diff ? folded(title, text) : card(title, scrolling(title, h("pre", {}, text)));
}

/**
 * @param {Plan} plan
 * @returns {HTMLElement}
 */
function heading({ run, summary, isDestroy }) {
  const ofRun = `Plan of run ${run}${isDestroy ? ", which destroys everything" : ""}`;
  const title = parameter("pr") ? `Plan of pull request ${parameter("pr")}` : ofRun;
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
 * @param {Diff} diff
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
