// What a map shows, in words. Each function takes the parameters that the map was asked with.

/** @type {(asked: any) => boolean} */
export const averaged = (asked) => asked.mean || asked.rollout;

/** @type {(asked: any) => boolean} */
export const signed = (asked) => Boolean(asked.unusual || asked.gradients);

/** @type {(asked: any) => string} */
export const headName = (asked) =>
  asked.rollout
    ? `Rollout to layer ${asked.layer}`
    : asked.mean
      ? `Layer ${asked.layer}, mean over heads`
      : `Head ${asked.layer}-${asked.head}`;

/** @type {(asked: any) => string} */
const hidden = (asked) =>
  [asked.hide_special && "special tokens", asked.hide_first && "the first token"].filter(Boolean).join(" or ");

/** @type {(asked: any) => string} */
export const quantityName = (asked) =>
  [
    asked.rollout
      ? "rollout"
      : asked.gradients
        ? "attention × gradient"
        : asked.cross
          ? "cross-attention"
          : "attention",
    asked.unusual && "minus the usual",
    hidden(asked) && `${asked.gradients ? "" : "renormalised "}without ${hidden(asked)}`,
  ]
    .filter(Boolean)
    .join(", ");
