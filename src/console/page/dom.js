// Building the page. A string only ever becomes a text node, and the content security policy refuses any other way.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | null | undefined | ((event: Event) => void)>} Attributes */

/** @type {WeakMap<Node, Record<string, (event: Event) => void>>} By the event's name. */
const listeners = new WeakMap();

/**
 * @param {Element} element
 * @param {Record<string, (event: Event) => void>} all They replace those that it had.
 * @returns {void}
 */
function listen(element, all) {
  listeners.set(element, all);
  for (const name of Object.keys(all)) element.addEventListener(name, dispatch);
}

/**
 * @param {Event} event
 * @returns {void}
 */
function dispatch(event) {
  if (event.currentTarget instanceof Node) listeners.get(event.currentTarget)?.[event.type]?.(event);
}

/**
 * A function among the attributes listens for the event of that name.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") listen(element, { ...listeners.get(element), [name]: value });
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const child of children.flat()) {
    if (child || child === 0) element.append(child instanceof Node ? child : String(child));
  }
  return element;
}

/** @type {Map<Element, Node[]> | null} The updates that wait while a mouse button is down, lest its target move away. */
let postponed = null;

addEventListener("mousedown", (event) => {
  if (event.button === 0) postponed ??= new Map();
});
for (const name of ["mouseup", "dragend", "blur", "contextmenu"]) {
  // The click follows in the same task.
  addEventListener(name, () =>
    setTimeout(() => {
      const updates = postponed ?? [];
      postponed = null;
      for (const [parent, fresh] of updates) updateChildren(parent, fresh);
    }),
  );
}

/**
 * Makes the children look like these. Those that exist are changed in place, so that they keep the focus, a selection
 * and how far they are scrolled. `data-key` tells apart siblings that may come, go or move.
 * @param {Element} parent
 * @param {(Child | Child[])[]} children New ones, which nothing else may hold on to.
 * @returns {void}
 */
export function fill(parent, ...children) {
  const fresh = [...h("div", {}, ...children).childNodes];
  if (postponed) postponed.set(parent, fresh);
  else updateChildren(parent, fresh);
}

/**
 * @param {Node} node
 * @returns {string} Equal for nodes of which one can stand in for the other.
 */
function identity(node) {
  return node instanceof Element ? `${node.tagName} ${node.getAttribute("data-key")}` : node.nodeName;
}

/**
 * @param {Element} parent
 * @param {Node[]} fresh
 * @returns {void}
 */
function updateChildren(parent, fresh) {
  /** @type {Map<string, Node[]>} */
  const spare = new Map();
  for (const old of parent.childNodes) {
    const alike = spare.get(identity(old)) ?? [];
    spare.set(identity(old), alike);
    alike.push(old);
  }
  const wanted = fresh.map((node) => update(spare.get(identity(node))?.shift(), node));
  for (const old of [...spare.values()].flat()) parent.removeChild(old);

  // A node that is moved loses the focus and the selection, so the one that has either stays, and the others go around it.
  const inUse = [document.activeElement, getSelection()?.anchorNode ?? null];
  const anchor = wanted.find((node) => node.parentNode === parent && inUse.some((it) => node.contains(it)));
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next || node === anchor) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Node | undefined} old
 * @param {Node} fresh
 * @returns {Node} The old one, if there is one, now looking like the fresh one.
 */
function update(old, fresh) {
  if (old instanceof Text && fresh instanceof Text) {
    if (fresh.data.startsWith(old.data)) old.appendData(fresh.data.slice(old.length));
    else old.data = fresh.data;
  } else if (old instanceof Element && fresh instanceof Element) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) === value) continue;
      // The content security policy refuses a style as an attribute.
      if (name === "style" && old instanceof HTMLElement) old.style.cssText = value;
      else old.setAttribute(name, value);
    }
    listen(old, listeners.get(fresh) ?? {});
    updateChildren(old, [...fresh.childNodes]);
  }
  return old ?? fresh;
}

/**
 * One of the elements that index.html has.
 * @param {string} id
 * @returns {HTMLElement}
 */
export function part(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} name
 * @returns {string}
 */
export function parameter(name) {
  return new URLSearchParams(location.search).get(name) ?? "";
}

/**
 * @param {string} name
 * @param {string} value An empty one removes it.
 * @returns {void}
 */
export function setParameter(name, value) {
  const url = new URL(location.href);
  if (value) url.searchParams.set(name, value);
  else url.searchParams.delete(name);
  history.replaceState(null, "", url);
}

/**
 * Shows the screen at a path afresh.
 * @param {string} path
 * @returns {void}
 */
export function go(path) {
  history.pushState(null, "", path);
  dispatchEvent(new PopStateEvent("popstate"));
}
