// What TensorBoard's page tells its plugins, and the address bar that it owns.

const PREFIX = "p.transformer.";
const OPEN_TAB = "transformer";

/**
 * Follow TensorBoard's theme, and call `onReload` when its reload button is pressed.
 * @param {() => void} onReload
 */
export function watchHost(onReload) {
  const followTheme = () =>
    document.documentElement.classList.toggle("dark", parent.document.body.classList.contains("dark-mode"));
  new MutationObserver(followTheme).observe(parent.document.body, { attributeFilter: ["class"] });
  followTheme();

  const { port1, port2 } = new MessageChannel();
  port1.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (message.isReply) return;
    port1.postMessage(JSON.stringify({ ...message, payload: null, error: null, isReply: true }));
    if (message.type === "experimental.DataReloaded") onReload();
  };
  parent.postMessage("experimental.bootstrap", location.origin, [port2]);
}

const hashParts = () => parent.location.hash.slice(1).split("&").filter(Boolean);

/** @returns {Record<string, string>} */
export function readAddress() {
  const own = [...new URLSearchParams(hashParts().join("&"))].filter(([key]) => key.startsWith(PREFIX));
  return Object.fromEntries(own.map(([key, value]) => [key.slice(PREFIX.length), value]));
}

/** @type {(state: Record<string, string>, isNewPlace: boolean) => void} Back returns from a new place. */
export function writeAddress(state, isNewPlace) {
  const others = hashParts().filter((part) => !part.startsWith(PREFIX));
  const own = Object.entries(state).map(([key, value]) => `${PREFIX}${key}=${encodeURIComponent(value)}`);
  const address = new URL(parent.location.href);
  address.hash = [...(others.length ? others : [OPEN_TAB]), ...own].join("&");
  parent.history[isNewPlace ? "pushState" : "replaceState"](parent.history.state, "", address);
}
