// The Configurations that the viewer may list, kept up to date and in order.

/** @import { Attention, FleetNews, FleetRow } from "./types.js" */
import { Problem, stream } from "./api.js";

/** @typedef {FleetRow & { key: string, rank: number, words: string }} Entry */

/** @type {Attention[]} The most pressing comes first. */
export const ATTENTIONS = ["AwaitingApproval", "Failed", "Stalled", "MissingReference", "Drifted"];
const REDRAW_MS = 150;
const REMEMBERED_NAMESPACES = 20;

/** It outlasts the screen, so that coming back to it shows something at once. */
export class Inventory {
  /** @type {Entry[]} */
  entries = [];
  isWhole = false;
  /** @type {string[]} The namespaces that it is limited to, if it is. */
  scopes = [];
  /** @type {Problem | null} */
  problem = null;
  /** @type {Map<string, Entry>} */
  #byKey = new Map();

  /**
   * @param {string[]} namespaces Where to look if the viewer may not list everywhere.
   * @param {AbortSignal} signal
   * @param {() => void} changed
   * @returns {void}
   */
  follow(namespaces, signal, changed) {
    /** @type {Set<string>} */
    let unconfirmed = new Set();
    let isDue = false;
    const publish = () => {
      if (isDue) return;
      isDue = true;
      const sort = () => {
        isDue = false;
        this.entries = [...this.#byKey.values()].sort((a, b) => a.rank - b.rank || (a.key < b.key ? -1 : 1));
        if (!signal.aborted) changed();
      };
      setTimeout(sort, this.entries.length ? REDRAW_MS : 0);
    };
    /** @type {(news: FleetNews) => void} */
    const take = ({ row, removed, listed, problem }) => {
      if (problem) throw new Problem(502, problem);
      if (row) unconfirmed.delete(this.#put(row));
      if (removed) this.#byKey.delete(removed);
      if (!listed) return;
      for (const key of unconfirmed) this.#byKey.delete(key);
      [this.isWhole, this.scopes] = [true, listed];
      localStorage.setItem("namespaces", listed.slice(0, REMEMBERED_NAMESPACES).join());
    };
    const hints = [...namespaces, localStorage.getItem("namespaces")].filter(Boolean).join();
    stream(`/api/fleet?${new URLSearchParams({ namespaces: hints })}`, signal, {
      begin: () => {
        [this.problem, unconfirmed] = [null, new Set(this.#byKey.keys())];
      },
      /** @param {FleetNews[]} lines */
      take: (lines) => {
        lines.forEach(take);
        publish();
      },
      fail: (problem) => {
        this.problem = problem;
        if (!problem.isOutage) this.#byKey.clear();
        publish();
      },
    });
  }

  /**
   * @param {FleetRow} row
   * @returns {string} Its key.
   */
  #put(row) {
    const key = `${row.namespace}/${row.name}`;
    const rank = row.attention ? ATTENTIONS.indexOf(row.attention) : ATTENTIONS.length + Number(row.kind === "Ready");
    const labels = Object.entries(row.labels).map(([name, value]) => `${name}=${value}`);
    const shown = [key, row.reason, row.attention, row.isDeleted ? "deleted" : "", row.message, ...labels];
    const words = `${row.namespace} / ${row.name} ${shown.join(" ")}`.toLowerCase();
    this.#byKey.set(key, { ...row, key, rank, words });
    return key;
  }
}
