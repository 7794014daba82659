// The fleet: every Configuration, with those that need a person first.

/** @import { Child } from "./dom.js" */
/** @import { Entry } from "./inventory.js" */
/** @import { Attention } from "./types.js" */
import { Problem } from "./api.js";
import { holdConnection } from "./connections.js";
import { fill, h, parameter, setParameter } from "./dom.js";
import { ATTENTIONS, Inventory } from "./inventory.js";
import { selector } from "./selector.js";
import { setList } from "./set.js";
import { card, empty, keyed, notice, pathOf, placeholder, reasonBadge, row, table, time } from "./widgets.js";

const PAGE = 50;
/** @type {Record<Attention, [string, string]>} */
const TILES = {
  AwaitingApproval: ["Awaiting approval", "accent"],
  Failed: ["Failed", "bad"],
  MissingReference: ["Missing a reference", "warn"],
  Drifted: ["Drifted", "warn"],
  Stalled: ["Stalled", "bad"],
};

const inventory = new Inventory();

/**
 * @param {AbortSignal} signal
 * @returns {HTMLElement[]}
 */
export function fleetScreen(signal) {
  const [tally, tiles, lists] = [
    h("p", { class: "muted", role: "status" }),
    h("div", { class: "tiles" }),
    h("div", { class: "stack" }),
  ];
  const [namespaces, reasons] = [h("datalist", { id: "namespaces" }), h("datalist", { id: "reasons" })];
  const limits = { pressing: PAGE, others: PAGE };
  const paused = notice("idle", "This tab is not being updated, since others are. Click anywhere to go on.");
  paused.hidden = true;
  const sets = setList(signal);
  let connection = new AbortController();

  /** @type {(name: string, value: string) => void} */
  const narrow = (name, value) => {
    setParameter(name, value);
    limits.pressing = limits.others = PAGE;
    sets.draw();
    draw();
  };

  /** @type {(title: string, which: keyof typeof limits, entries: Entry[]) => Child} */
  const list = (title, which, entries) => {
    const showMore = () => {
      limits[which] += 4 * PAGE;
      draw();
    };
    const left = entries.length - limits[which];
    const more =
      left > 0 &&
      h(
        "button",
        { type: "button", class: "more", "data-key": which, click: showMore },
        `Show more (${left.toLocaleString("en")} left)`,
      );
    const rows = entries.slice(0, limits[which]).map(fleetRow);
    return (
      entries.length > 0 &&
      keyed(which, card(title, table("fleet", ["Configuration", "Status", "Details", "Last run"], rows), more))
    );
  };

  const draw = () => {
    const [all, attention] = [inventory.entries, parameter("attention")];
    const matching = filtered(all);
    const shown = attention ? matching.filter((it) => it.attention === attention) : matching;
    const [pressing, others] = [shown.filter((it) => it.attention), shown.filter((it) => !it.attention)];
    const count = all.filter((it) => it.attention).length;
    document.title = `${count ? `(${count}) ` : ""}Fleet · terraform-controller`;
    fill(tally, describe(shown.length));
    fill(
      tiles,
      isKnown() &&
        ATTENTIONS.map((it) => tile(it, matching, () => narrow("attention", parameter("attention") === it ? "" : it))),
    );
    fill(
      lists,
      shown.length
        ? [
            list("Needs a person", "pressing", pressing),
            list(pressing.length ? "Everything else" : "Configurations", "others", others),
          ]
        : nothing(),
    );
    fill(namespaces, options([...inventory.scopes, ...all.map((it) => it.namespace)]));
    fill(reasons, options(all.flatMap((it) => [it.reason, it.attention ?? it.reason])));
  };

  const connect = () => {
    connection.abort();
    connection = new AbortController();
    holdConnection(
      AbortSignal.any([signal, connection.signal]),
      (held) => inventory.follow([parameter("namespace").trim()], held, draw),
      (isPaused) => {
        paused.hidden = !isPaused;
      },
    );
  };

  /** @type {(name: string, label: string, attributes: Record<string, string | (() => void)>) => HTMLElement} */
  const field = (name, label, attributes) => {
    const input = h("input", { name, value: parameter(name), autocomplete: "off", spellcheck: "false", ...attributes });
    input.addEventListener("input", () => narrow(name, input.value));
    return h("label", {}, h("span", {}, label), input);
  };

  const lookElsewhere = () => (inventory.problem || inventory.scopes.length > 0) && connect();
  const filters = [
    field("q", "Search", { type: "search", placeholder: "Name, status or message" }),
    field("namespace", "Namespace", { list: "namespaces", placeholder: "All", change: lookElsewhere }),
    field("reason", "Reason", { list: "reasons", placeholder: "All" }),
    field("label", "Labels", { placeholder: "env=prod, !legacy" }),
  ];
  connect();
  draw();
  const title = h("div", { class: "title" }, h("h1", {}, "Fleet"), tally);
  const search = h("div", { class: "filters", role: "search" }, filters, namespaces, reasons);
  return [title, paused, tiles, search, h("div", { class: "stack" }, sets.element, lists)];
}

/**
 * @param {Entry[]} entries
 * @returns {Entry[]} Those that match the filters in the address, but for `attention`.
 */
function filtered(entries) {
  const [search = "", namespace, reason] = ["q", "namespace", "reason"].map((it) => parameter(it).trim().toLowerCase());
  const [words, hasLabels] = [search.split(/\s+/), selector(parameter("label"))];
  const isWholeName = entries.some((it) => it.namespace === namespace);
  return entries.filter(
    (it) =>
      (isWholeName ? it.namespace === namespace : it.namespace.includes(namespace ?? "")) &&
      `${it.reason} ${it.attention ?? ""}`.toLowerCase().includes(reason ?? "") &&
      hasLabels?.(it.labels) &&
      words.every((word) => it.words.includes(word)),
  );
}

/** @returns {boolean} Whether the filter names a namespace that the viewer is not known to have rights in. */
function isOutOfScope() {
  const namespace = parameter("namespace").trim().toLowerCase();
  return inventory.scopes.length > 0 && !inventory.scopes.some((it) => it.includes(namespace));
}

/** @returns {boolean} Whether a count of nought would mean that there is none. */
function isKnown() {
  return (inventory.entries.length > 0 || (inventory.isWhole && !inventory.problem)) && !isOutOfScope();
}

/**
 * @param {number} shown
 * @returns {string}
 */
function describe(shown) {
  const total = inventory.entries.length;
  if (inventory.problem && !total) return "";
  const some = shown < total ? `${shown.toLocaleString("en")} of ` : "";
  const where = inventory.scopes.length ? ` in ${inventory.scopes.join(", ")}` : "";
  return `${some}${total.toLocaleString("en")} Configuration${total === 1 ? "" : "s"}${inventory.isWhole ? where : " so far"}`;
}

/** @returns {HTMLElement} Why no Configuration shows. */
function nothing() {
  const { problem, entries, isWhole } = inventory;
  const box = h("div", { class: "card" });
  if (problem?.status === 403) {
    fill(box, placeholder(problem), empty("Type a namespace that you have rights in above, and press Enter."));
  } else if (isOutOfScope()) {
    const rights = `You may list Configurations in ${inventory.scopes.join(", ")}. Press Enter to try another namespace.`;
    fill(box, placeholder(new Problem(403, rights)));
  } else if (!selector(parameter("label"))) {
    fill(box, empty("Write labels as key=value, key!=value, key or !key, with commas between them."));
  } else if (!isWhole || (problem && !entries.length)) {
    fill(box, placeholder(problem));
  } else if (entries.length) {
    fill(box, empty("No Configuration matches. ", h("a", { href: "/" }, "Clear the filters")));
  } else {
    fill(box, empty("There is no Configuration yet. Apply one with kubectl, and it shows here at once."));
  }
  return box;
}

/**
 * @param {Attention} attention
 * @param {Entry[]} entries
 * @param {() => void} click
 * @returns {HTMLElement}
 */
function tile(attention, entries, click) {
  const [[label, tone], count] = [TILES[attention], entries.filter((it) => it.attention === attention).length];
  const attributes = { type: "button", class: `tile ${count ? tone : "idle"}`, "data-key": attention, click };
  const isChosen = String(parameter("attention") === attention);
  return h("button", { ...attributes, "aria-pressed": isChosen }, h("strong", {}, count.toLocaleString("en")), label);
}

/**
 * @param {Entry} it
 * @returns {HTMLElement}
 */
function fleetRow(it) {
  const name = h("a", { href: pathOf(it) }, h("span", { class: "muted" }, `${it.namespace} / `), it.name);
  const hasPlan = it.reason === "AwaitingApproval";
  const review =
    hasPlan && h("a", { href: `${pathOf(it)}/plan`, "aria-label": `Review the plan of ${it.key}` }, "Review");
  const details = h("div", { class: "details" }, h("span", { class: "clamped" }, it.message), review);
  return keyed(it.key, row(name, reasonBadge(it), details, it.lastRun && time(it.lastRun)));
}

/**
 * @param {string[]} values
 * @returns {HTMLElement[]}
 */
function options(values) {
  return [...new Set(values)].sort().map((value) => h("option", { value }));
}
