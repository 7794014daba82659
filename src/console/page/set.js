// ConfigurationSets: which commit each stage has, and what holds the next.

/** @import { Child } from "./dom.js" */
/** @import { SetOverview, SetSummary, Stage } from "./types.js" */
/** @import { Tone } from "./widgets.js" */
import { Live, Problem, request } from "./api.js";
import { fill, h, parameter } from "./dom.js";
import { reviewStage } from "./stage.js";
import {
  badge,
  button,
  card,
  confirmed,
  keyed,
  notice,
  prose,
  revision,
  row,
  showing,
  table,
  toast,
} from "./widgets.js";

/** @type {Record<string, Tone>} Any other reason is bad news. */
const TONES = {
  Applied: "good",
  Progressing: "busy",
  AwaitingApproval: "accent",
  AwaitingPromotion: "accent",
  Delayed: "idle",
  AwaitingRollout: "idle",
  Deleting: "idle",
  Pending: "idle",
};

/** @type {(reason: string) => HTMLElement} */
const reasonBadge = (reason) => badge(TONES[reason] ?? "bad", reason);

/** @type {(it: { namespace: string, name: string }) => string} */
const pathOf = (it) => `/sets/${encodeURIComponent(it.namespace)}/${encodeURIComponent(it.name)}`;

/**
 * For the fleet. It is empty, and asks only once, where there is no set.
 * @param {AbortSignal} signal
 * @returns {{ element: HTMLElement, draw: () => void }}
 */
export function setList(signal) {
  const element = h("div", { class: "stack" });
  const path = `/api/sets?${new URLSearchParams({ namespace: parameter("namespace").trim() })}`;
  /** @type {Live<SetSummary[]>} */
  const sets = new Live(path, signal, (all) => (all.length ? 5000 : null));
  const draw = () => {
    const shown = (sets.value ?? []).filter((it) => it.namespace.includes(parameter("namespace").trim().toLowerCase()));
    const headings = ["Set", "Status", "Details", "Members"];
    fill(element, shown.length > 0 && card("Sets", table("fleet", headings, shown.map(setRow))));
  };
  sets.follow(draw);
  return { element, draw };
}

/**
 * @param {SetSummary} it
 * @returns {HTMLElement}
 */
function setRow(it) {
  const name = h("a", { href: pathOf(it) }, h("span", { class: "muted" }, `${it.namespace} / `), it.name);
  const details = h("span", { class: "clamped" }, it.message);
  return keyed(pathOf(it), row(name, reasonBadge(it.reason), details, it.status?.members));
}

/**
 * @param {{ namespace: string, name: string }} name
 * @param {AbortSignal} signal
 * @returns {HTMLElement[]}
 */
export function setScreen(name, signal) {
  document.title = `${name.name} · terraform-controller`;
  const api = `/api${pathOf(name)}`;
  /** @type {Live<SetOverview>} */
  const set = new Live(api, signal, () => 2000);
  const [status, review] = [h("span"), h("div", { class: "stack" })];
  set.follow(() => fill(status, set.value && reasonBadge(set.value.reason)));

  /** @type {(stage: Stage) => Promise<void>} */
  const promote = async ({ name: stage, nextCommit: commit }) => {
    const consequence = `The members of ${stage} that commit ${commit?.slice(0, 12)} touches will apply it, unless a plan needs approval.`;
    if (!(await confirmed(`Promote to ${stage}?`, consequence, "Promote it"))) return;
    const answer = await request(`${api}/promotions`, { stage, commit }).catch(Problem.of);
    if (answer instanceof Problem) toast("bad", answer.message);
    else toast("good", String(answer));
    set.refresh();
  };

  /** @type {(stage: Stage, it: SetOverview) => HTMLElement} */
  const stageCard = (stage, it) => {
    const label = `terraform.core.oam.dev/set=${it.name},terraform.core.oam.dev/stage=${stage.name}`;
    const members = `/?${new URLSearchParams({ namespace: it.namespace, label })}`;
    const waiting = stage.awaitingApproval ?? 0;
    const actions = [
      it.promotable.includes(stage.name) && button(`Promote to ${stage.name}`, () => promote(stage), "primary"),
      waiting > 0 && button(`Review the plans of ${stage.name}`, () => reviewStage(review, api, stage.name), "primary"),
      h("a", { class: "button", href: members }, `Members of ${stage.name}`),
    ];
    /** @type {Child[]} */
    const lines = [
      h("p", {}, reasonBadge(stage.reason), " ", stage.commit ? ["At ", revision(stage.commit)] : "No commit yet"),
      h("p", { class: "muted" }, `${stage.applied} of ${stage.members} members are up to date with it.`),
      stage.nextCommit && h("p", {}, "Next: ", revision(stage.nextCommit)),
      stage.reason !== "Applied" && prose(stage.message),
      h("div", { class: "buttons" }, actions),
    ];
    return keyed(stage.name, card(`Stage ${stage.name}`, h("div", { class: "stack padded" }, lines)));
  };

  const content = showing(set, (it) =>
    h(
      "div",
      { class: "stack" },
      it.message && prose(it.message),
      it.status?.commit && h("p", { class: "muted" }, "The newest commit is ", revision(it.status.commit), "."),
      it.status?.notes?.map((note) => notice("warn", note)),
      it.status?.stages?.map((stage) => stageCard(stage, it)),
    ),
  );
  const inNamespace = `/?${new URLSearchParams({ namespace: name.namespace })}`;
  const crumbs = [h("a", { href: "/" }, "Fleet"), " / ", h("a", { href: inNamespace }, name.namespace)];
  return [
    h("nav", { class: "crumbs", "aria-label": "Breadcrumbs" }, crumbs),
    h("div", { class: "title" }, h("h1", {}, name.name), status),
    h("div", { class: "stack" }, content, review),
  ];
}
