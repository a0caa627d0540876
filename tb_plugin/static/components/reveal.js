// A control must show what it changed, even where that is below the fold.
import { useEffect, useRef } from "../vendor/libraries.js";
import { scrollToCard } from "./card.js";

/** @type {(name: string) => boolean} whether at least half of the card, or of the page's worth of it, can be seen */
function inSight(name) {
  const card = document.querySelector(`[data-card=${name}]`);
  if (!card?.parentElement) return false;
  const [own, page] = [card, card.parentElement].map((element) => element.getBoundingClientRect());
  return Math.min(own.bottom, page.bottom) - Math.max(own.top, page.top) >= Math.min(own.height, page.height) / 2;
}

/**
 * Bring one of the cards that show a change wholly into view: one that is in sight already, or else the first.
 * @param {string[]} cards
 */
export function reveal(cards) {
  scrollToCard(cards.find(inSight) ?? cards[0]);
}

/**
 * Reveal the cards whenever `cause` changes. It waits while they are `loading`, since their height may change.
 * @type {(cause: unknown, cards: string[], loading?: boolean) => void}
 */
export function useReveal(cause, cards, loading = false) {
  const last = useRef(cause);
  useEffect(() => {
    if (loading || cause === last.current) return;
    last.current = cause;
    reveal(cards);
  }, [cause, loading]);
}
