// What all the screens of one Configuration have: its name and status, the steering, and the tabs.

/** @import { Overview } from "./types.js" */
import { fill, h } from "./dom.js";
import { overviewTab } from "./overview.js";
import { planTab } from "./plan.js";
import { runsTab } from "./runs.js";
import { Subject } from "./subject.js";
import { confirmed, empty, notice, placeholder, reasonBadge } from "./widgets.js";

const TABS = [
  { path: "", label: "Overview", build: overviewTab },
  { path: "plan", label: "Plan", build: planTab },
  { path: "runs", label: "Runs", build: runsTab },
];

/**
 * @param {{ namespace: string, name: string }} name
 * @param {string} path The tab's.
 * @param {AbortSignal} signal
 * @returns {HTMLElement[]}
 */
export function configurationScreen(name, path, signal) {
  const subject = new Subject(name, signal);
  const tab = TABS.find((it) => it.path === path) ?? { label: "Overview", build: overviewTab };
  document.title = `${name.name} · ${tab.label} · terraform-controller`;

  const [status, steering, absent] = [h("span"), h("div", { class: "steering" }), h("div", { class: "card" })];
  const content = h("div", { class: "stack" }, tab.build(subject));
  const deletion = h("div", { class: "stack" });
  /** @type {Overview | undefined} */
  let last;
  subject.follow((it) => {
    last = it;
    fill(status, reasonBadge({ ...it, isDeleted: Boolean(it.deletion) }));
    fill(deletion, it.deletion && notice("bad", h("strong", {}, it.deletion)));
    fill(steering, h("div", { class: "buttons" }, controls(subject, it)), subject.lacking("steer"));
  });
  subject.overview.follow(() => {
    const { value, problem } = subject.overview;
    absent.hidden = Boolean(value);
    content.hidden = status.hidden = steering.hidden = deletion.hidden = !value;
    const isGone = last && problem?.status === 404;
    fill(absent, !value && (isGone ? empty("It was deleted, and is gone now.") : placeholder(problem)));
  });

  const inNamespace = `/?${new URLSearchParams({ namespace: name.namespace })}`;
  const crumbs = [h("a", { href: "/" }, "Fleet"), " / ", h("a", { href: inNamespace }, name.namespace)];
  const links = TABS.map((it) => {
    const href = [subject.path, it.path].filter(Boolean).join("/");
    return h("a", { href, "aria-current": it.label === tab.label && "page" }, it.label);
  });
  return [
    h("nav", { class: "crumbs", "aria-label": "Breadcrumbs" }, crumbs),
    h("div", { class: "title" }, h("h1", {}, name.name), status, steering),
    h("nav", { class: "tabs", "aria-label": "Screens" }, links),
    deletion,
    absent,
    content,
  ];
}

/**
 * @param {Subject} subject
 * @param {Overview} it
 * @returns {HTMLElement[]}
 */
function controls(subject, it) {
  const running = it.status.runs?.find((run) => !run.result)?.number;
  const run = async () => {
    const [question, consequence, yes] = it.deletion
      ? [`Destroy ${subject.name} now?`, `${it.deletion} A run does that, unless its plan needs approval.`, "Destroy"]
      : [`Run ${subject.name} now?`, "It plans, and applies the plan unless that needs approval.", "Run"];
    if (await confirmed(question, consequence, yes)) subject.act({ action: "run" });
  };
  const cancel = async () => {
    const consequence =
      "The engine is interrupted at once, which ends its provisioners and may leave a resource half made or half " +
      "replaced. The state is saved, and nothing is undone.";
    if (await confirmed(`Cancel run ${running}?`, consequence, "Stop it"))
      subject.act({ action: "cancel", run: running });
  };
  const [toggle, action] = it.isSuspended ? ["Resume", "resume"] : ["Suspend", "suspend"];
  // Suspending does not hold up a deletion.
  const buttons = it.deletion
    ? []
    : [subject.button(toggle, "steer", () => subject.act({ action }), { "data-key": "suspend" })];
  if (running)
    buttons.push(
      subject.button(`Cancel run ${running}`, "steer", cancel, { class: "danger", "data-key": `cancel ${running}` }),
    );
  else if (it.deletion)
    buttons.push(subject.button("Destroy now", "steer", run, { class: "danger", "data-key": "destroy" }));
  else if (!it.isSuspended) buttons.push(subject.button("Run now", "steer", run, { "data-key": "run" }));
  return buttons;
}
