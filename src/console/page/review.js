// Approving or rejecting the plan on the screen, and no other.

/** @import { Live } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Subject } from "./subject.js" */
/** @import { Answer, Overview, Plan } from "./types.js" */
import { fill, h } from "./dom.js";
import { badge, card, confirmed, notice, time } from "./widgets.js";

/** An Approval takes no longer one. */
const MAX_COMMENT = 1000;
/** @type {Record<Answer["decision"], string>} */
const DECISIONS = {
  Approved: "Approved",
  Rejected: "Rejected",
  RejectedTooLate: "Rejected too late",
  Outdated: "Approved when it was out of date",
};

/** @type {Map<string, string>} The comments that are being written, by the Configuration's path. They outlast a plan. */
const drafts = new Map();

/**
 * @param {Subject} subject
 * @param {Plan} plan
 * @returns {HTMLElement}
 */
export function review(subject, plan) {
  const id = plan.summary?.id;
  const [standing, answers] = [h("div", { class: "stack", role: "status" }), h("div")];
  const comment = h("textarea", { name: "comment", rows: 3, maxlength: MAX_COMMENT }, drafts.get(subject.path));
  comment.addEventListener("input", () => drafts.set(subject.path, comment.value));
  const form = h("div", { class: "stack" }, h("label", {}, h("span", {}, "Comment"), comment), answers);
  const history = h("div", { class: "stack" });
  /** @type {Live<Answer[]> | undefined} */
  const given = id ? subject.live(`/answers?${new URLSearchParams({ id })}`, () => 5000) : undefined;
  given?.follow(() => fill(history, given.value?.map(answerLine)));
  /** The reason that the Configuration had when it was answered here. Status takes a moment to follow. */
  let answeredWhile = "";

  /** @type {(answer: string) => Promise<void>} */
  const give = async (answer) => {
    answeredWhile = subject.overview.value?.reason ?? "";
    form.hidden = true;
    if (await subject.act({ action: "review", id, answer, comment: comment.value })) {
      comment.value = "";
      drafts.delete(subject.path);
    } else {
      answeredWhile = "";
      subject.overview.refresh();
    }
    given?.refresh();
  };
  const approve = async () => {
    const deletion = subject.overview.value?.deletion;
    const consequence = `${deletion} This plan does that, and it cannot be undone.`;
    if (
      !deletion ||
      !plan.isDestroy ||
      (await confirmed(`Destroy all of ${subject.name}?`, consequence, "Destroy it all"))
    )
      give("approve");
  };
  const override = async () => {
    const consequence = "It is applied although its change window is closed, and that is recorded with your name.";
    if (await confirmed("Apply it as an emergency?", consequence, "Approve as an emergency")) give("override");
  };

  subject.follow((it) => {
    const [isWaiting, isHeld] = [it.waitingId === id, it.unappliedId === id && it.reason === "WaitingForWindow"];
    const isAnswered = answeredWhile === it.reason;
    form.hidden = (!isWaiting && !isHeld) || isAnswered;
    const waits =
      isAnswered && !it.status.approval
        ? " has your answer. The controller takes it from here."
        : " waits for approval.";
    fill(
      standing,
      !isWaiting && !isHeld
        ? whyClosed(subject, plan, it)
        : [
            h("p", {}, "Plan ", h("code", {}, id), isHeld ? " waits for its change window." : waits),
            isHeld && it.message && h("p", { class: "muted" }, it.message),
            approvers(it),
          ],
    );
    const yes = isHeld
      ? subject.button("Apply now", "override", override, { class: "primary" })
      : subject.button(plan.isDestroy ? "Approve the destroy" : "Approve", "approve", approve, { class: "primary" });
    const no = subject.button("Reject", "reject", () => give("reject"), { class: "danger" });
    const isAnonymous = !isHeld && subject.rights.value?.approve === null && subject.rights.value.reject;
    fill(
      answers,
      h("div", { class: "buttons" }, yes, no),
      isAnonymous && h("p", { class: "lacking" }, "You can only approve, with no name and no comment."),
      subject.lacking(isHeld ? "override" : "approve", "reject"),
    );
  });
  return h("div", { class: "review" }, card("Review", h("div", { class: "stack padded" }, standing, history, form)));
}

/**
 * @param {Answer} it
 * @returns {HTMLElement}
 */
function answerLine({ decision, who, at, comment }) {
  const words = `${DECISIONS[decision]} ${who ? `by ${who}` : "by an annotation, with no name"}`;
  return h("p", {}, words, at && [", ", time(at)], comment && [": ", h("q", {}, comment)]);
}

/**
 * @param {Subject} subject
 * @param {Plan} plan
 * @param {Overview} it
 * @returns {Child[]}
 */
function whyClosed(subject, plan, it) {
  const latest = it.status.plan?.run ?? plan.run;
  const show = h("a", { class: "button", href: `${subject.path}/plan` }, "Show the latest plan");
  if (it.waitingId) {
    return [
      notice(
        "warn",
        h("strong", {}, "The plan has changed."),
        ` This one can no longer be approved; plan ${it.waitingId} waits now.`,
      ),
      show,
    ];
  }
  const runs = h("a", { class: "button", href: `${subject.path}/runs` }, "See the runs");
  return [
    h("p", {}, h("strong", {}, "This plan does not wait for an answer."), " ", it.headline),
    latest > plan.run && it.kind !== "Working" ? show : runs,
  ];
}

/**
 * @param {Overview} it
 * @returns {Child}
 */
export function approvers({ status: { approval } }) {
  if (!approval) return null;
  const given = approval.approvedBy.map((who) => h("li", {}, badge("good", "Approved"), " ", who));
  const missing = approval.missing.map((what) => h("li", {}, badge("accent", "Still needed"), " ", what));
  return h("ul", { class: "approvers" }, given, missing);
}
