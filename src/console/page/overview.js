// One Configuration at a glance.

/** @import { Live } from "./api.js" */
/** @import { Child } from "./dom.js" */
/** @import { Subject } from "./subject.js" */
/** @import { GraphNode, Output, Overview, Policies, PullRequest } from "./types.js" */
import { fill, h } from "./dom.js";
import { graph } from "./graph.js";
import { approvers } from "./review.js";
import {
  badge,
  card,
  counts,
  empty,
  keyed,
  prose,
  revision,
  row,
  scrolling,
  showing,
  table,
  time,
  toneOf,
  value,
} from "./widgets.js";

const MAX_RESOURCES = 500;

/**
 * @param {Subject} subject
 * @returns {HTMLElement[]}
 */
export function overviewTab(subject) {
  /** @type {Live<GraphNode[]>} */
  const nodes = subject.live("/graph", () => 15_000);
  /** @type {Live<Policies>} */
  const standing = subject.live("/policies", () => 15_000);
  const [top, source, requests] = [h("div"), h("div"), h("div")];
  subject.follow((it) => {
    fill(top, situation(subject, it));
    fill(source, facts(it));
    fill(requests, pullRequests(subject, it));
  });
  const dependencies = showing(nodes, (it) => graph(it, subject));
  const wide = [
    card("Outputs", outputs(subject)),
    card("Dependencies", dependencies),
    card("Resources in the state", resources(subject)),
  ];
  const narrow = [
    card("Source", source),
    card("Policies", showing(standing, policies)),
    card("Pull requests", requests),
  ];
  return [
    top,
    h("div", { class: "columns" }, h("div", { class: "stack" }, wide), h("div", { class: "stack" }, narrow)),
  ];
}

/**
 * @param {Subject} subject
 * @param {Overview} it
 * @returns {HTMLElement}
 */
function situation(subject, it) {
  const verb = it.next?.verb;
  const hasPlanToSee =
    verb === "approve" || it.attention === "Drifted" || ["PolicyDenied", "WaitingForWindow"].includes(it.reason);
  /** @type {Child[]} */
  let next = [
    it.next?.what,
    verb && ": ",
    verb && h("code", {}, `kubectl tf ${verb} -n ${subject.namespace} ${subject.name}`),
  ];
  const logPath = `${subject.path}/runs${it.runToRead ? `?run=${it.runToRead}` : ""}`;
  const isDrifted = it.attention === "Drifted" && it.kind === "Ready";
  if (hasPlanToSee) next = [h("a", { class: "button primary", href: `${subject.path}/plan` }, "Review the plan")];
  else if (verb === "logs -f")
    next = [h("a", { class: "button primary", href: `${subject.path}/runs` }, it.next?.what)];
  else if (verb?.startsWith("logs")) next = [h("a", { class: "button primary", href: logPath }, it.next?.what)];
  const isOlderFailure = it.status.failedRun && it.kind !== "Failed";
  return h(
    "section",
    { class: `situation ${toneOf(it)}` },
    h("h2", {}, it.headline),
    // The message of a plan that waits says how to answer it with kubectl.
    it.waitingId && it.status.plan
      ? [h("p", {}, counts(it.status.plan)), approvers(it)]
      : !(it.kind === "Ready" && it.attentionMessage) && it.message && prose(it.message),
    it.attentionMessage && prose(it.attentionMessage),
    isOlderFailure && h("p", {}, h("a", { href: logPath }, `Read the output of run ${it.status.failedRun}`)),
    isDrifted && h("p", {}, "Run now makes it match the module again. To keep the difference, change the module."),
    it.isSuspended && it.reason !== "Suspended" && h("p", {}, "It is suspended, so no run starts until it is resumed."),
    it.next && h("p", {}, next),
  );
}

/**
 * @param {Overview} it
 * @returns {HTMLElement}
 */
function facts({ source, status, engine, provider, connectionSecret }) {
  /** @type {[string, Child][]} */
  const all = [
    ["Module", source.address],
    ["Version", source.version],
    ["Path", source.path],
    [
      status.partiallyApplied ? "Partly applied revision" : "Applied revision",
      status.revision && revision(status.revision),
    ],
    ["Engine", [engine, status.engineVersion].filter(Boolean).join(" ")],
    ["Provider", provider],
    ["Backend", status.backend?.type],
    ["Connection Secret", connectionSecret],
  ];
  return h(
    "dl",
    {},
    all.filter(([, value]) => value).flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );
}

/**
 * @param {Subject} subject
 * @returns {HTMLElement}
 */
function outputs(subject) {
  const element = h("div");
  /** @type {Map<string, string>} */
  const revealed = new Map();
  /** @type {number | undefined} */
  let lastEnded;

  /** @type {(name: string, output: Output, it: Overview) => Child[]} */
  const cell = (name, output, it) => {
    if (output.value !== undefined) return [value(name, output.value)];
    const toggle = async () => {
      const secret = revealed.delete(name) ? null : await subject.ask({ action: "reveal", output: name });
      if (secret !== null) revealed.set(name, secret);
      draw(subject.overview.value ?? it);
    };
    const verb = revealed.has(name) ? "Hide" : "Show";
    return [
      revealed.has(name)
        ? value(name, revealed.get(name) ?? "")
        : badge("idle", output.sensitive ? "Sensitive" : "Large"),
      it.connectionSecret &&
        subject.button(verb, "reveal", toggle, { class: "small", "data-key": name, "aria-label": `${verb} ${name}` }),
    ];
  };

  /** @type {(it: Overview) => void} */
  const draw = (it) => {
    // A run may have changed what was shown.
    const ended = it.status.runs?.find((run) => run.result)?.number;
    if (ended !== lastEnded) revealed.clear();
    lastEnded = ended;
    const all = Object.entries(it.status.apply?.outputs ?? {});
    const rows = all.map(([name, output]) => keyed(name, row(name, cell(name, output, it))));
    const leftOut = it.status.apply?.outputsLeftOut;
    const hasHidden = it.connectionSecret && all.some(([, output]) => output.value === undefined);
    fill(
      element,
      rows.length ? table("outputs", ["Name", "Value"], rows) : empty("It has no outputs."),
      leftOut &&
        empty(`To see ${leftOut} more: `, h("code", {}, `kubectl tf outputs -n ${subject.namespace} ${subject.name}`)),
      hasHidden && subject.lacking("reveal"),
    );
  };
  subject.follow(draw);
  return element;
}

/**
 * @param {Subject} subject
 * @returns {HTMLElement}
 */
function resources(subject) {
  /** @type {Live<string[] | null>} */
  const addresses = subject.live("/resources", () => 10_000);
  return showing(addresses, (all) => {
    if (!all?.length) return empty(all ? "The state has no resources." : "They are listed after the next run.");
    const items = all.slice(0, MAX_RESOURCES).map((it) => h("li", {}, h("code", {}, it)));
    const command = h("code", {}, `kubectl tf state list -n ${subject.namespace} ${subject.name}`);
    const rest = all.length > MAX_RESOURCES && empty(`To see all ${all.length}: `, command);
    return [scrolling("Resources", h("ul", { class: "lines" }, items)), rest];
  });
}

/**
 * @param {Policies} standing
 * @returns {Child | Child[]}
 */
function policies({ policies, window }) {
  const items = policies.map((it) =>
    h(
      "li",
      {},
      h(
        "p",
        {},
        h("strong", {}, it.name),
        " ",
        !it.enforced && badge("idle", "Audit"),
        it.problem && badge("bad", "Invalid"),
      ),
      [it.problem, it.approvers && `Approvers: ${it.approvers}`, ...it.rules, ...it.checks].map(
        (line) => line && h("p", { class: "muted" }, line),
      ),
    ),
  );
  if (window) {
    const state = window.open ? badge("good", "Window open") : badge("warn", "Window closed");
    const opening = window.nextOpening && [" Opens ", time(window.nextOpening)];
    items.unshift(h("li", {}, h("p", {}, state, opening), h("p", { class: "muted" }, window.message)));
  }
  return items.length ? h("ul", { class: "lines" }, items) : empty("No policy or change window applies.");
}

/**
 * @param {Subject} subject
 * @param {Overview} it
 * @returns {HTMLElement}
 */
function pullRequests(subject, it) {
  /** @type {(request: PullRequest) => HTMLElement} */
  const item = ({ number, url, result, mergedAt, applied, plan, message }) => {
    const name = /^https?:\/\//.test(url) ? h("a", { href: url, rel: "noreferrer" }, `#${number}`) : `#${number}`;
    const state = mergedAt
      ? badge("accent", "Merged")
      : badge(result === "Planned" ? "good" : result === "Pending" ? "busy" : "bad", result);
    const link = plan && h("a", { href: `${subject.path}/plan?pr=${number}` }, counts(plan));
    const detail = applied ?? message;
    return h("li", {}, h("p", {}, name, " ", state, " ", link), detail && h("p", { class: "muted" }, detail));
  };
  const all = it.status.pullRequests ?? [];
  if (all.length) return h("ul", { class: "lines" }, all.map(item));
  return empty(it.followsPullRequests ? "No open pull request touches it." : "It does not plan pull requests.");
}
