// The history of runs, and the log of one.

/** @import { Live } from "./api.js" */
/** @import { Subject } from "./subject.js" */
/** @import { Log, Progress, Run, Runs } from "./types.js" */
/** @import { Tone } from "./widgets.js" */
import { fill, h, parameter } from "./dom.js";
import {
  badge,
  card,
  counts,
  empty,
  keyed,
  notice,
  placeholder,
  prose,
  revision,
  row,
  scrolling,
  showing,
  table,
  time,
} from "./widgets.js";

/** @type {Record<string, Tone>} */
const RESULTS = {
  Succeeded: "good",
  AwaitingApproval: "accent",
  WaitingForWindow: "idle",
  Withdrawn: "idle",
  Cancelled: "warn",
};
/** @type {Record<string, Tone>} */
const STAGES = { failed: "bad", halfway: "warn", started: "busy", planned: "idle", done: "good" };

/**
 * Unless the address names a run, it shows the latest, and moves on with each new one.
 * @param {Subject} subject
 * @returns {HTMLElement[]}
 */
export function runsTab(subject) {
  /** @type {Live<Runs>} */
  const history = subject.live("/runs", () => 2000);
  /** @type {(it: Runs) => Run | undefined} */
  const chosen = ({ runs }) => (parameter("run") ? runs.find((it) => String(it.number) === parameter("run")) : runs[0]);
  const list = showing(history, (it) => {
    const rows = it.runs.map((run) => runRow(subject, run, run === chosen(it)));
    const headings = ["Run", "Result", "Cause", "Plan", "Approver", "Started"];
    return [
      it.withheld &&
        notice("idle", `You see only the runs that status has, without their causes and approvers: ${it.withheld}`),
      rows.length ? table("runs", headings, rows) : empty("Nothing has run yet."),
      it.gaps && empty(it.gaps),
    ];
  });

  const detail = h("div");
  let [shown, reading] = ["", new AbortController()];
  history.follow(() => {
    const run = history.value && chosen(history.value);
    const now = `${Boolean(history.value)} ${run?.number} ${run?.result}`;
    if (now === shown) return;
    reading.abort();
    [shown, reading] = [now, new AbortController()];
    const isForgotten =
      history.value && parameter("run") && notice("idle", `The history has no run ${parameter("run")}.`);
    detail.replaceChildren((run ? logCard(subject, run, reading.signal) : isForgotten) || "");
  });
  return [detail, card("History", list)];
}

/**
 * @param {Subject} subject
 * @param {Run} run
 * @param {boolean} isChosen
 * @returns {HTMLElement}
 */
function runRow(subject, run, isChosen) {
  const link = h(
    "a",
    { href: `${subject.path}/runs?run=${run.number}`, "aria-current": isChosen && "true" },
    `#${run.number} ${run.operation}`,
  );
  const reviews = run.reviews.map((it) => h("p", {}, it.who, it.comment && h("q", { class: "muted" }, it.comment)));
  const seconds = run.finishedAt && Math.round((Date.parse(run.finishedAt) - Date.parse(run.startedAt)) / 1000);
  const took =
    typeof seconds === "number" &&
    h("p", { class: "muted" }, seconds < 120 ? `took ${seconds} s` : `took ${Math.round(seconds / 60)} min`);
  const plan = run.plan && h("a", { href: `${subject.path}/plan?run=${run.number}` }, counts(run.plan));
  const cause = [run.causes.join("; "), run.revision && h("p", {}, revision(run.revision))];
  return keyed(String(run.number), row(link, result(run), cause, plan, reviews, [time(run.startedAt), took]));
}

/**
 * @param {Run} run
 * @returns {HTMLElement}
 */
function result(run) {
  return run.result ? badge(RESULTS[run.result] ?? "bad", run.result) : badge("busy", "Running");
}

/**
 * @param {Subject} subject
 * @param {Run} run
 * @param {AbortSignal} signal
 * @returns {HTMLElement}
 */
function logCard(subject, run, signal) {
  /** @type {Live<Log>} */
  const log = subject.live(`/log?run=${run.number}`, () => (run.result ? null : 1000), signal);
  const [text, steps, absent] = [h("pre"), h("div"), h("div")];
  const scroller = scrolling(`Log of run ${run.number}`, text);
  log.follow(() => {
    const isAtTheEnd = scroller.scrollTop + scroller.clientHeight >= scroller.scrollHeight - 8;
    scroller.hidden = !log.value?.text;
    fill(
      absent,
      scroller.hidden &&
        (log.value ? empty(run.result ? "It left no log." : "Its pod is starting…") : placeholder(log.problem)),
    );
    fill(steps, log.value?.progress?.planned ? progress(log.value.progress, Boolean(run.result)) : null);
    fill(text, log.value?.text);
    if (isAtTheEnd && getSelection()?.isCollapsed) scroller.scrollTop = scroller.scrollHeight;
  });
  const title = h("h2", {}, `Run ${run.number}: ${run.operation} `, result(run));
  const why = run.message && notice(RESULTS[run.result ?? ""] ?? "bad", prose(run.message));
  return h("section", { class: "card" }, title, why, h("div", { class: "log" }, steps, absent, scroller));
}

/**
 * @param {Progress} it
 * @param {boolean} isOver
 * @returns {HTMLElement[]}
 */
function progress({ planned, done, resources }, isOver) {
  const items = resources.map(({ address, action, stage }) => {
    const isCutShort = isOver && stage === "started";
    const state = isCutShort
      ? badge("bad", `${action} cut short`)
      : badge(STAGES[stage] ?? "idle", `${action} ${stage}`);
    return keyed(address, h("li", {}, h("code", {}, address), state));
  });
  return [
    h(
      "label",
      { class: "padded" },
      h("span", {}, `${done} of ${planned} resources done`),
      h("progress", { value: done, max: planned }),
    ),
    scrolling("Progress of each resource", h("ul", { class: "lines steps" }, items)),
  ];
}
