// Every chart is one SVG element that holds its own labels and legend, so this one function saves them all.

const PNG_SCALE = 3;
const MARGIN = 10;
const PAINT = [
  "fill",
  "stroke",
  "font-family",
  "font-size",
  "font-weight",
  "white-space",
  "stroke-width",
  "stroke-linejoin",
  "paint-order",
  "opacity",
  "visibility",
];

/** @type {(svg: SVGSVGElement | null, name: string) => Promise<void>} */
export async function saveChart(svg, name) {
  if (!svg) return;
  const copy = /** @type {SVGSVGElement} */ (svg.cloneNode(true));
  const originals = svg.querySelectorAll("*");
  // The file has no style sheet, so each element carries the colours that it has on screen.
  copy.querySelectorAll("*").forEach((element, index) => {
    const style = getComputedStyle(originals[index]);
    for (const property of PAINT)
      /** @type {SVGElement} */ (element).style.setProperty(property, style.getPropertyValue(property));
  });
  copy.querySelectorAll(".on-screen").forEach((element) => element.remove());
  const paper = document.createElementNS(svg.namespaceURI, "rect");
  const fill = getComputedStyle(svg.closest(".card") ?? svg).backgroundColor;
  const [width, height] = [svg.width, svg.height].map((length) => length.baseVal.value + 2 * MARGIN);
  /** @type {(element: Element, attributes: object) => void} */
  const set = (element, attributes) =>
    Object.entries(attributes).forEach(([key, value]) => element.setAttribute(key, value));
  set(paper, { x: -MARGIN, y: -MARGIN, width, height, fill });
  set(copy, { width, height, viewBox: `${-MARGIN} ${-MARGIN} ${width} ${height}` });
  copy.prepend(paper);

  // XML has no way to write most control characters, which a corpus may hold.
  const text = new XMLSerializer().serializeToString(copy).replace(/[\0-\x08\v\f\x0e-\x1f\ufffe\uffff]/g, "\ufffd");
  let url = URL.createObjectURL(new Blob([text], { type: "image/svg+xml" }));
  if (name.endsWith(".png")) {
    const image = Object.assign(new Image(), { src: url });
    await image.decode();
    URL.revokeObjectURL(url);
    const canvas = new OffscreenCanvas(image.width * PNG_SCALE, image.height * PNG_SCALE);
    canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
    url = URL.createObjectURL(await canvas.convertToBlob());
  }
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
