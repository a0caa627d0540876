"""TransformerLens's own head patching, once for each line of input. It runs in an environment that has that library."""

import json
import sys

import torch
from transformer_lens import patching
from transformer_lens.model_bridge import TransformerBridge


@torch.inference_mode()
def patch(model: TransformerBridge, text: str, contrast: str, target: str, foil: str) -> list[float]:
    tokens, other = (model.to_tokens(one, prepend_bos=False) for one in (text, contrast))
    plus, minus = map(model.to_single_token, (target, foil))

    def difference(logits: torch.Tensor) -> torch.Tensor:
        return logits[0, -1, plus] - logits[0, -1, minus]

    _, cache = model.run_with_cache(other)
    patched = patching.get_act_patch_attn_head_out_all_pos(model, tokens, cache, difference)
    return (patched - difference(model(tokens))).flatten().tolist()


if __name__ == "__main__":
    replies, sys.stdout = sys.stdout, sys.stderr
    gpt2 = TransformerBridge.boot_transformers("gpt2", device="cpu")
    for line in sys.stdin:
        print(json.dumps(patch(gpt2, *json.loads(line))), file=replies, flush=True)
