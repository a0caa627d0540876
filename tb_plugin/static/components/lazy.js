import { html, useState } from "../vendor/libraries.js";
import { Card } from "./card.js";
import { usePolled } from "./polled.js";

/**
 * A card whose answer is slow, and so is asked for only while the card is in sight.
 * @param {{route: string, name?: string, parameters: any, hint: string | ((data: any) => string),
 *   children: (data: any, width: number, asked: any) => any}} props
 */
export function Lazy({ route, name = route.split("/")[1], parameters, hint, children, ...card }) {
  const [seen, setSeen] = useState(false);
  const [wanted, setWanted] = useState(null);
  if (seen && JSON.stringify(wanted) !== JSON.stringify(parameters)) setWanted(parameters);
  const answer = usePolled(route, wanted);
  return html`<${Card}
    ...${card}
    name=${name}
    answer=${answer}
    csv=${name}
    onSeen=${setSeen}
    hint=${answer.progress ?? (typeof hint === "string" ? hint : hint(answer.data))}
  >
    ${(/** @type {any} */ data, /** @type {number} */ width) => children(data, width, answer.asked)}
  <//>`;
}
