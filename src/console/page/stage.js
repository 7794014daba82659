// Approving all the plans of a stage at once. They are loaded once, so that just the plans that were shown are approved.

/** @import { Plan, WaitingPlan } from "./types.js" */
import { Problem, request } from "./api.js";
import { groups } from "./changes.js";
import { h } from "./dom.js";
import { button, card, confirmed, counts, empty, notice, pathOf, placeholder, scrolling, toast } from "./widgets.js";

/** So many plans are loaded, or approved, at a time. */
const BATCH = 4;

/**
 * @template T, U
 * @param {T[]} items
 * @param {(item: T) => Promise<U>} send
 * @returns {Promise<(U | Problem)[]>}
 */
async function inBatches(items, send) {
  /** @type {(U | Problem)[]} */
  const answers = [];
  for (let start = 0; start < items.length; start += BATCH) {
    answers.push(...(await Promise.all(items.slice(start, start + BATCH).map((it) => send(it).catch(Problem.of)))));
  }
  return answers;
}

/**
 * @param {HTMLElement} parent It gets the plans, in place of any earlier ones.
 * @param {string} api The set's path in the API.
 * @param {string} stage
 * @returns {Promise<void>}
 */
export async function reviewStage(parent, api, stage) {
  const box = h("div", { class: "stack", tabindex: -1 }, placeholder(null));
  parent.replaceChildren(box);
  box.focus();
  /** @type {WaitingPlan[] | Problem} */
  const waiting = await request(`${api}/waiting?${new URLSearchParams({ stage })}`).catch(Problem.of);
  if (waiting instanceof Problem) return box.replaceChildren(placeholder(waiting));

  /** @type {(Plan | Problem)[]} */
  const plans = await inBatches(waiting, (it) => request(`/api${pathOf(it)}/plan?run=${it.run}`));
  const shown = waiting.filter((it, index) => isThePlan(it, plans[index]));
  const destroyed = plans.reduce((sum, plan) => sum + (plan instanceof Problem ? 0 : (plan.summary?.destroy ?? 0)), 0);
  const these = shown.length === 1 ? "this plan" : `these ${shown.length} plans`;
  const approve = async () => {
    const consequence = `In all, ${destroyed} ${destroyed === 1 ? "resource is" : "resources are"} destroyed or replaced.`;
    if (!(await confirmed(`Approve ${these}?`, consequence, "Approve all"))) return;
    const answers = await inBatches(shown, (it) =>
      request(`/api${pathOf(it)}/actions`, { action: "review", id: it.id, answer: "approve" }),
    );
    const refusals = answers.flatMap((it, index) =>
      it instanceof Problem ? `${shown[index]?.name}: ${it.message}` : [],
    );
    const done = `Approved ${shown.length - refusals.length} of ${shown.length}.`;
    toast(refusals.length ? "bad" : "good", [done, ...refusals].join(" "));
    box.remove();
  };
  box.replaceChildren(
    ...waiting.map((it, index) => planCard(it, plans[index])),
    shown.length
      ? h("div", { class: "buttons" }, button(`Approve ${these}`, approve, "primary"))
      : empty("No plan that can be shown waits for approval."),
  );
}

/**
 * @param {WaitingPlan} it
 * @param {Plan | Problem | undefined} plan
 * @returns {plan is Plan}
 */
function isThePlan(it, plan) {
  return plan !== undefined && !(plan instanceof Problem) && plan.summary?.id === it.id;
}

/**
 * @param {WaitingPlan} it
 * @param {Plan | Problem | undefined} plan
 * @returns {HTMLElement}
 */
function planCard(it, plan) {
  const link = h("a", { href: `${pathOf(it)}/plan` }, `Open the plan of ${it.name}`);
  if (!isThePlan(it, plan)) {
    const why = plan instanceof Problem ? plan.message : "It has changed meanwhile.";
    return card(it.name, notice("warn", `This plan cannot be shown, and is not approved here. ${why}`));
  }
  const { summary, diff, text, withheld } = plan;
  const changes = diff
    ? groups(diff.changes, summary?.policyResults ?? [])
    : scrolling(`The plan of ${it.name}`, h("pre", {}, withheld ? summary?.addresses?.join("\n") : text));
  const warnings = [it.deletion, diff?.isCut && "This plan was too large to keep whole, so not all of it shows."];
  const lines = [
    h("p", {}, summary && counts(summary), " ", link),
    ...warnings.map((warning) => warning && notice("bad", warning)),
  ];
  return card(it.name, h("div", { class: "stack padded" }, lines, changes));
}
