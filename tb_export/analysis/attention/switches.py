"""The switches of an attention map: their rules, and the words in which panels and charts describe them."""

from dataclasses import dataclass, replace

from tb_export.errors import RunError
from tb_export.store.layout import CROSS, GRADIENTS
from tb_export.store.manifest import Manifest, why_no_value_norms


@dataclass(frozen=True)
class Checkbox:
    name: str  # a field of Switches, or "mean"
    label: str
    hint: str
    needs: str | None = None  # the stored maps that it shows in place of plain self-attention
    excluded_by: tuple[str, ...] = ()
    averages_heads: bool = False
    unavailable: str | None = None  # why a run cannot have it, and how to get it


OTHER_MAPS = ("gradients", "cross")
CHECKBOXES = (
    Checkbox(
        "gradients",
        "Weight by the gradient",
        "Attention times the gradient of the predicted class: the links that the decision rested on.",
        needs=GRADIENTS,
    ),
    Checkbox(
        "cross",
        "Cross-attention",
        "The decoder's attention to the source, in place of its attention to the target.",
        needs=CROSS,
    ),
    Checkbox(
        "value_weighted",
        "Weight by the values",
        "Attention times the length of the vector that each key passes on: what the head really carries.",
        excluded_by=("gradients",),
    ),
    Checkbox("hide_special", "Hide special tokens", "Each token's remaining attention is renormalised to sum to 1."),
    Checkbox("hide_first", "Hide the first token", "It is a decoder's attention sink. The rest is renormalised."),
    Checkbox("words", "Merge pieces into words", "Summed over a key's pieces, and averaged over a query's."),
    Checkbox("mean", "Mean over heads", "One map per layer.", averages_heads=True),
    Checkbox(
        "rollout",
        "Rollout",
        "Attention followed back to the input through every layer so far, with heads averaged.",
        excluded_by=OTHER_MAPS,
        averages_heads=True,
    ),
    Checkbox(
        "unusual",
        "Difference from the corpus mean",
        "This row's map minus what the head does on average over the corpus.",
        excluded_by=(*OTHER_MAPS, "value_weighted"),
    ),
)


def checkboxes_for(manifest: Manifest, against: Manifest | None = None) -> list[Checkbox]:
    """Of a run, which may be run B of a comparison `against` run A."""
    boxes = [box for box in CHECKBOXES if box.needs is None or box.needs in manifest.extras]
    if against is None:
        problem = why_no_value_norms(manifest)
    else:
        problem = why_no_value_norms(against, "Run A") or why_no_value_norms(manifest, "Run B")
    return [replace(box, unavailable=problem) if box.name == "value_weighted" else box for box in boxes]


@dataclass(frozen=True)
class Switches:
    hide_special: bool = False
    hide_first: bool = False
    words: bool = False  # as in Clark et al. 2019
    rollout: bool = False  # Abnar and Zuidema 2020
    unusual: bool = False
    gradients: bool = False
    cross: bool = False
    value_weighted: bool = False  # Kobayashi et al. 2020

    def __post_init__(self) -> None:
        on = {name for name, value in vars(self).items() if value}
        for box in CHECKBOXES:
            if box.name in on and on.intersection(box.excluded_by):
                other = next(other for other in CHECKBOXES if other.name in on.intersection(box.excluded_by))
                raise RunError(f"“{box.label}” cannot be combined with “{other.label}”. Switch one of them off.")

    @property
    def signed(self) -> bool:
        return self.unusual or self.gradients

    @property
    def quantity(self) -> str:
        """What a map's values are, for its legend."""
        names = {"rollout": self.rollout, "attention × gradient": self.gradients, "cross-attention": self.cross}
        quantity = next((name for name, on in names.items() if on), "attention")
        if self.value_weighted:
            quantity = f"value-weighted {quantity}"
        if self.unusual:
            quantity += " minus the corpus mean"
        hides = {"special tokens": self.hide_special, "the first token": self.hide_first}
        if hidden := " or ".join(name for name, on in hides.items() if on):
            quantity += f", without {hidden}" if self.gradients else f", renormalised without {hidden}"
        return quantity

    @property
    def how_to_read(self) -> str:
        if self.unusual:
            return "Red is above this head's mean for that offset, sentence and kind of token, and blue is below it."
        if self.gradients:
            return "Red links raise the logit of the predicted class, and blue links lower it."
        if self.value_weighted:
            return "Attention × the norm of each key's value, rescaled: where a head's output comes from, not its size."
        if self.cross:
            return "Each token of the target shares its attention among the source's, to predict the token after it."
        return "Each query token shares its attention among the keys."

    def title(self, layer: int | str, head: int | None) -> str:
        """Of one head's map, or without a head of the mean over heads."""
        if self.rollout:
            return f"Rollout to layer {layer}"
        return f"Layer {layer}, mean over heads" if head is None else f"Head {layer}-{head}"
