"""A checkpoint that holds only adapters, such as LoRA's, and names the model that they were trained on."""

import copy
import warnings
from typing import Any

from tb_export.errors import ModelError

CONFIG_FILE = "adapter_config.json"
# The model that peft wraps for each task. The adapters' names hold its modules' names.
_AUTO_CLASSES: dict[Any, str] = {
    "SEQ_CLS": "AutoModelForSequenceClassification",
    "TOKEN_CLS": "AutoModelForTokenClassification",
    "CAUSAL_LM": "AutoModelForCausalLM",
    "SEQ_2_SEQ_LM": "AutoModelForSeq2SeqLM",
    "QUESTION_ANS": "AutoModelForQuestionAnswering",
}
# The last layer of a classification head, under its usual names.
_CLASS_WEIGHTS = ("classifier.weight", "classifier.out_proj.weight", "score.weight", "logits_proj.weight")


class Adapter:
    def __init__(self, location: str, revision: str | None) -> None:
        import peft

        self.location = location
        self.revision = revision
        self.settings: Any = peft.PeftConfig.from_pretrained(location, revision=revision)
        refuse_virtual_tokens(self.settings, location)
        if not self.settings.base_model_name_or_path:
            raise ModelError(
                f"The adapters in {location} do not name their model. Set base_model_name_or_path in {CONFIG_FILE}."
            )
        weights = peft.load_peft_weights(location, "cpu", revision=revision)
        # Named as in the wrapped model.
        self.shapes = {name.removeprefix("base_model.model."): weight.shape for name, weight in weights.items()}
        # The name of the transformers class that the adapters were trained in.
        recorded = (self.settings.auto_mapping or {}).get("base_model_class", "AutoModel")
        self.model_class: Any = _AUTO_CLASSES.get(self.settings.task_type, recorded)

    def configured(self, config: Any) -> Any:
        """The base model's configuration with the adapters' head, whose classes only its weights record."""
        config = copy.deepcopy(config)
        config.architectures = [self.model_class]
        classes = next((self.shapes[name][0] for name in _CLASS_WEIGHTS if name in self.shapes), config.num_labels)
        if classes != config.num_labels:
            config.num_labels = classes
        return config

    def apply(self, model: Any) -> Any:
        """The model with the adapters in its layers."""
        import peft

        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Found missing adapter keys")
            adapted = peft.PeftModel.from_pretrained(model, self.location, revision=self.revision, torch_device="cpu")
        return adapted.get_base_model()


def refuse_virtual_tokens(settings: Any, name: str) -> None:
    if settings.is_prompt_learning:
        raise ModelError(
            f"{name} was tuned with learned prompt vectors, which are no tokens of the text, so its attention maps "
            "cannot be labelled. Export its base model, or one tuned with LoRA."
        )
