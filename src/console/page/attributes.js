// The attributes of one change, each before and after.

/** @import { Attribute, Side } from "./types.js" */
import { h } from "./dom.js";
import { badge, table } from "./widgets.js";

const MARKS = { absent: "", unknown: "(known after apply)", sensitive: "(sensitive value)" };

/**
 * @param {Side} side
 * @returns {string}
 */
export function textOf(side) {
  if (typeof side === "string") return MARKS[side];
  return "json" in side ? side.json : `"${side.string}"`;
}

/**
 * @param {Attribute[]} attributes
 * @returns {HTMLElement}
 */
export function attributeTable(attributes) {
  return table("attributes", ["Attribute", "Before", "After"], attributes.map(attributeRow));
}

/**
 * @param {Attribute} it
 * @returns {HTMLElement}
 */
function attributeRow({ path, before, after, forces }) {
  const sign = before === "absent" ? "+" : after === "absent" ? "-" : "~";
  const name = [
    h("span", { class: "mark" }, sign),
    path || "value",
    forces && " ",
    forces && badge("bad", "forces replacement"),
  ];
  const [old, fresh] = [textOf(before), textOf(after)];
  const gone = after === "absent" && h("span", { class: "muted" }, "null");
  return h(
    "tr",
    {},
    h("td", {}, name),
    h("td", {}, marked("del", old, fresh)),
    h("td", {}, gone, marked("ins", fresh, old)),
  );
}

/**
 * Marks a text but for the lines that it begins and ends with in common with the other.
 * @param {"del" | "ins"} tag
 * @param {string} text
 * @param {string} other
 * @returns {(string | HTMLElement)[]}
 */
function marked(tag, text, other) {
  const [own, theirs] = [text.split(/(?<=\n)/), other.split(/(?<=\n)/)];
  const shared = text === other ? 0 : Math.min(own.length, theirs.length);
  let [head, tail] = [0, 0];
  while (head < shared && own[head] === theirs[head]) head++;
  while (head + tail < shared && own.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  const changed = own.slice(head, own.length - tail).join("");
  return [own.slice(0, head).join(""), changed && h(tag, {}, changed), own.slice(own.length - tail).join("")];
}
