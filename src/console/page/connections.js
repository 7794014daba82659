// Sharing the browser's connections among tabs. It makes only six to one server, and a live fleet holds one for good.
// So only the few tabs that were last in use keep theirs.

const MAX_HELD = 3;

/**
 * Calls `connect` whenever this tab may hold a connection, until `signal` aborts.
 * @param {AbortSignal} signal
 * @param {(signal: AbortSignal) => void} connect Its signal aborts when the connection must go.
 * @param {(isPaused: boolean) => void} tell
 * @returns {void}
 */
export function holdConnection(signal, connect, tell) {
  const [channel, own] = [new BroadcastChannel("connections"), Math.random()];
  /** @type {Set<number>} The tabs that have been used since this one was. */
  const later = new Set();
  /** @type {AbortController | null} */
  let held = null;

  const adjust = () => {
    const mayHold = later.size < MAX_HELD;
    if (mayHold === Boolean(held)) return;
    held?.abort();
    held = mayHold ? new AbortController() : null;
    if (held) connect(AbortSignal.any([signal, held.signal]));
    tell(!held);
  };
  const claim = () => {
    if (document.hidden && held) return;
    later.clear();
    channel.postMessage({ tab: own, isLeaving: false });
    adjust();
  };
  const leave = () => channel.postMessage({ tab: own, isLeaving: true });

  channel.addEventListener("message", ({ data: { tab, isLeaving } }) => {
    if (isLeaving) later.delete(tab);
    else later.add(tab);
    adjust();
  });
  for (const name of ["focus", "click", "pageshow", "visibilitychange"]) addEventListener(name, claim, { signal });
  addEventListener("pagehide", leave, { signal });
  signal.addEventListener("abort", () => {
    leave();
    channel.close();
  });
  claim();
}
