// One tooltip for the page, moved without redrawing anything.

const element = document.body.appendChild(
  Object.assign(document.createElement("div"), { id: "tooltip", hidden: true }),
);

/** @type {(event: MouseEvent, text: string) => void} */
export function showTip(event, text) {
  element.textContent = text;
  element.hidden = false;
  const { width, height } = element.getBoundingClientRect();
  const left = Math.max(0, Math.min(event.clientX + 14, innerWidth - width - 8));
  const top = event.clientY + (event.clientY + height + 24 > innerHeight ? -height - 10 : 18);
  element.style.transform = `translate(${left}px,${top}px)`;
}

export function hideTip() {
  element.hidden = true;
}

addEventListener("click", hideTip);
addEventListener("keydown", hideTip);
