// Signing in, and choosing the screen by the address.

import { Live, request } from "./api.js";
import { configurationScreen } from "./configuration.js";
import { fill, go, h, part } from "./dom.js";
import { fleetScreen } from "./fleet.js";
import { setScreen } from "./set.js";
import { button, empty } from "./widgets.js";

/** Stops all that the screen has started. */
let screen = new AbortController();
let isSignedOut = false;

/**
 * @param {(signal: AbortSignal) => HTMLElement[]} build
 * @returns {void}
 */
function show(build) {
  screen.abort();
  screen = new AbortController();
  part("main").replaceChildren(...build(screen.signal));
}

/**
 * @param {AbortSignal} signal
 * @returns {HTMLElement[]}
 */
function route(signal) {
  const [, first, namespace, name, tab = ""] = location.pathname.split("/");
  if (!first) return fleetScreen(signal);
  if (namespace && name && first === "sets") return setScreen({ namespace, name }, signal);
  if (namespace && name) return configurationScreen({ namespace, name }, tab, signal);
  return [h("h1", {}, "Not found"), empty("There is no such page. ", h("a", { href: "/" }, "Go to the fleet."))];
}

/** @returns {Promise<{ oidc: boolean }>} */
function signInMethod() {
  return request("/auth/method");
}

/**
 * @param {string} why
 * @returns {Promise<void>}
 */
async function askToSignIn(why) {
  if (isSignedOut) return;
  isSignedOut = true;
  const box = h("div", { class: "card sign-in" }, h("h1", {}, "Sign in"), h("p", {}, why));
  show(() => [box]);
  fill(part("user"));
  const href = `/auth/sign-in?${new URLSearchParams({ next: location.pathname + location.search })}`;
  if ((await signInMethod()).oidc) box.append(h("a", { class: "button primary", href }, "Sign in"));
}

/** @returns {void} */
function showUser() {
  /** @type {Live<{ name: string }>} */
  const user = new Live("/api/user", new AbortController().signal, () => null);
  const signOut = () => request("/auth/sign-out", {}).then(() => location.assign("/"));
  addEventListener("signed-out", () => user.refresh(), { once: true });
  user.follow(async () => {
    if (!user.value) return;
    // It keeps asking while signed out, so signing in from another tab brings this one back.
    if (isSignedOut) location.reload();
    const name = h("span", {}, user.value.name);
    fill(part("user"), name, (await signInMethod()).oidc && button("Sign out", signOut, "quiet"));
  });
}

/** @returns {Promise<boolean>} Whether the address had a token. */
async function tradeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return false;
  history.replaceState(null, "", location.pathname + location.search);
  // If it is refused, the next request says what to do.
  const secret = await request("/auth/token", token).catch(() => null);
  if (typeof secret === "string") localStorage.setItem("secret", secret);
  return true;
}

addEventListener("signed-out", (event) => askToSignIn(/** @type {CustomEvent<string>} */ (event).detail));
addEventListener("popstate", async () => {
  if (await tradeToken()) location.reload();
  if (isSignedOut) return;
  show(route);
  scrollTo(0, 0);
  part("main").focus({ preventScroll: true });
});
addEventListener("click", (event) => {
  const href = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
  const opensElsewhere = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (href === "#main") {
    event.preventDefault();
    part("main").focus();
  }
  if (!href || opensElsewhere || !/^\/($|\?|(configurations|sets)\/)/.test(href)) return;
  event.preventDefault();
  go(href);
});
addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  const isTyping = event.target instanceof Element && event.target.matches("input, textarea, select");
  if (event.key !== "/" || isTyping || !(search instanceof HTMLElement)) return;
  event.preventDefault();
  search.focus();
});

sessionStorage.removeItem("attempts");
await tradeToken();
showUser();
show(route);
