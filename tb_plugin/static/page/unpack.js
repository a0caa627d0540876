// A page's only inline script. It unpacks the others, names them in an import map, and starts the first.
(async () => {
  const packed = /** @type {HTMLElement} */ (document.getElementById("modules")).textContent;
  const bytes = Uint8Array.from(atob(packed), (character) => character.charCodeAt(0));
  const stream = new Response(bytes).body?.pipeThrough(new DecompressionStream("deflate"));
  /** @type {[string, string][]} */
  const modules = Object.entries(await new Response(stream).json());
  const addresses = modules.map(([name, source]) => [name, `data:text/javascript,${encodeURIComponent(source)}`]);
  const textContent = JSON.stringify({ imports: Object.fromEntries(addresses) });
  document.head.append(Object.assign(document.createElement("script"), { type: "importmap", textContent }));
  await import(modules[0][0]);
})();
