import { ask, records } from "../../api.js";
import { quoted, shorten } from "../../components/text.js";
import { hideTip, showTip } from "../../components/tooltip.js";
import { clamp } from "../../selection.js";
import { html, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../../vendor/libraries.js";
import { dotRadius, framing, gather, rasterise } from "./paint.js";

const GLIDE_MS = 450;
const REST_MS = 120;
const LASSO_CORNERS = 40;

/**
 * The map's points, on a canvas. `children` draws over them in SVG, given a function from a place to its pixel. Once
 * they rest, `onZoom` gets the left, bottom, right and top of the part in sight, or null if that is the whole `extent`.
 * `waiting` says that some of what `children` draws has yet to arrive.
 * @param {{run: string, view: string, places: Float32Array, extent: number[], look: {pixels: Uint32Array, order: Int32Array},
 *   width: number, height: number, lassoing: boolean, onLasso?: (polygon: number[][]) => void, onPick: (entry: any) => void,
 *   waiting: boolean, onZoom: (zoom: number[] | null) => void,
 *   children: (frame: {width: number, height: number, toScreen: (x: number, y: number) => number[]}) => any}} props
 */
export function Scatter(props) {
  const { run, view, places, extent, look, width, height, lassoing, waiting, onLasso, onPick, onZoom, children } =
    props;
  const canvas = useRef(/** @type {any} */ (null));
  const [moved, setMoved] = useState(/** @type {import("./paint.js").Camera | null} */ (null));
  const [rested, setRested] = useState(false);
  const [lasso, setLasso] = useState(/** @type {number[][]} */ ([]));
  const [gliding, setGliding] = useState(false);
  const target = useMemo(() => gather(places, look.order), [places, look]);
  const colours = useMemo(() => Uint32Array.from(look.order, (token) => look.pixels[token]), [look]);
  const camera = moved ?? framing(extent, width, height);
  const shown = useRef({ points: target, camera, look, top: /** @type {Int32Array} */ (new Int32Array()) });
  const drag = useRef(/** @type {{x: number, y: number, camera: typeof camera, far: boolean} | null} */ (null));
  const hovered = useRef(-1);
  const ratio = devicePixelRatio;
  const [w, h] = [Math.round(width * ratio), Math.round(height * ratio)];

  /** @type {(points: Float32Array, camera: import("./paint.js").Camera) => void} */
  const draw = (points, camera) => {
    const zoom = camera.scale / framing(extent, width, height).scale;
    const top = rasterise(
      points,
      { ...camera, scale: camera.scale * ratio },
      w,
      h,
      ratio * dotRadius(look.order.length / Math.max(1, zoom) ** 1.5),
    );
    const image = new ImageData(w, h);
    const pixels = new Uint32Array(image.data.buffer);
    for (let at = 0; at < top.length; at++) if (top[at]) pixels[at] = colours[top[at] - 1];
    canvas.current.getContext("2d").putImageData(image, 0, 0);
    shown.current = { points, camera, look, top };
  };
  /** @type {(x: number, y: number) => number[]} */
  const toScreen = (x, y) => [width / 2 + (x - camera.x) * camera.scale, height / 2 - (y - camera.y) * camera.scale];
  /** @type {(x: number, y: number, reach: number) => number} the token nearest to a pixel, or -1 */
  const tokenNear = (x, y, reach) => {
    let [best, least] = [0, Infinity];
    for (let dy = -reach; dy <= reach; dy++) {
      for (let dx = -reach; dx <= reach; dx++) {
        const point =
          shown.current.top[
            clamp(Math.round((y + dy) * ratio), 0, h - 1) * w + clamp(Math.round((x + dx) * ratio), 0, w - 1)
          ];
        if (point && dx * dx + dy * dy < least) [best, least] = [point, dx * dx + dy * dy];
      }
    }
    return best ? shown.current.look.order[best - 1] : -1;
  };
  const describe = async (/** @type {number} */ index) =>
    records(await ask("geometry/points", { run, view, index: `[${index}]` }))[0];

  useLayoutEffect(() => {
    const from = shown.current;
    let frame = 0;
    let timer = 0;
    const rest = () => {
      const corners = [toPlace([0, height]), toPlace([width, 0])];
      onZoom(moved && corners.flat().map((value) => +value.toPrecision(7)));
      setRested(true);
    };
    const glides = from.look === look && from.points !== target && !matchMedia("(prefers-reduced-motion)").matches;
    const began = performance.now();
    const between = new Float32Array(glides ? target.length : 0);
    const start = glides ? from.points.slice() : target;
    const step = () => {
      const time = glides ? Math.min(1, (performance.now() - began + 16) / GLIDE_MS) : 1;
      setGliding(time < 1);
      if (time === 1) {
        draw(target, camera);
        timer = setTimeout(rest, REST_MS);
        return;
      }
      const share = time * time * (3 - 2 * time);
      for (let n = 0; n < target.length; n++) between[n] = start[n] + share * (target[n] - start[n]);
      const mix = (/** @type {"x" | "y" | "scale"} */ key) =>
        from.camera[key] + share * (camera[key] - from.camera[key]);
      draw(between, { x: mix("x"), y: mix("y"), scale: mix("scale") });
      frame = requestAnimationFrame(step);
    };
    setRested(false);
    step();
    return () => {
      cancelAnimationFrame(frame);
      clearTimeout(timer);
    };
  }, [target, camera.x, camera.y, camera.scale, w, h]);
  useEffect(() => hideTip, []);

  /** @type {(event: MouseEvent) => number[]} */
  const pixelAt = (event) => {
    const box = canvas.current.getBoundingClientRect();
    return [event.clientX - box.left, event.clientY - box.top];
  };
  /** @type {(pixel: number[]) => number[]} */
  const toPlace = ([x, y]) => [camera.x + (x - width / 2) / camera.scale, camera.y - (y - height / 2) / camera.scale];
  /** @type {(by: number, pixel?: number[]) => void} */
  const zoomBy = (by, pixel = [width / 2, height / 2]) => {
    const [x, y] = toPlace(pixel);
    setMoved({ x: x + (camera.x - x) / by, y: y + (camera.y - y) / by, scale: camera.scale * by });
  };
  const pointer = {
    onPointerDown: (/** @type {PointerEvent} */ event) => {
      /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
      drag.current = { x: event.clientX, y: event.clientY, camera, far: false };
      if (onLasso && (lassoing || event.shiftKey)) setLasso([pixelAt(event)]);
    },
    onPointerMove: async (/** @type {PointerEvent} */ event) => {
      const start = drag.current;
      const pixel = pixelAt(event);
      if (start) {
        const [dx, dy] = [event.clientX - start.x, event.clientY - start.y];
        start.far ||= Math.hypot(dx, dy) > 4;
        if (lasso.length) setLasso((corners) => [...corners, pixel]);
        else if (start.far)
          setMoved({ ...camera, x: start.camera.x - dx / camera.scale, y: start.camera.y + dy / camera.scale });
      }
      const token = (hovered.current = start ? -1 : tokenNear(pixel[0], pixel[1], 6));
      if (token < 0) return hideTip();
      const entry = await describe(token);
      const ofToken = `${entry.token}, row ${entry.row}\n${quoted(entry)}`;
      const text = "token" in entry ? ofToken : `Row ${entry.row}\n${shorten(entry.text, 300)}`;
      if (hovered.current === token) showTip(event, text);
    },
    onPointerUp: async (/** @type {PointerEvent} */ event) => {
      const far = drag.current?.far;
      const [x, y] = pixelAt(event);
      drag.current = null;
      setLasso([]);
      const corners = lasso.filter((_, n) => n % Math.ceil(lasso.length / LASSO_CORNERS) === 0);
      if (far && corners.length > 2)
        onLasso?.(corners.map((corner) => toPlace(corner).map((value) => +value.toPrecision(5))));
      const token = far ? -1 : tokenNear(x, y, 6);
      if (token >= 0) onPick(await describe(token));
    },
    onPointerLeave: () => {
      hovered.current = -1;
      hideTip();
    },
    onWheel: (/** @type {WheelEvent} */ event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoomBy(event.deltaY < 0 ? 1.25 : 0.8, pixelAt(event));
    },
  };

  return html`<div class="scatter" data-rested=${rested && !waiting}>
    <canvas ref=${canvas} width=${w} height=${h} style=${{ width: `${width}px`, height: `${height}px` }} />
    <svg width=${width} height=${height} role="img" aria-label="Map">
      ${!gliding && children({ width, height, toScreen })}
      <polygon class="marked" points=${lasso.join(" ")} />
      <rect
        class="surface"
        width=${width}
        height=${height}
        fill="transparent"
        cursor=${lassoing ? "crosshair" : "grab"}
        ...${pointer}
      />
    </svg>
    <div class="chips zoom">
      <button aria-label="Zoom in" onClick=${() => zoomBy(2)}>+</button>
      <button aria-label="Zoom out" onClick=${() => zoomBy(0.5)}>−</button>
      ${moved && html`<button onClick=${() => setMoved(null)}>Show all</button>`}
    </div>
  </div>`;
}
