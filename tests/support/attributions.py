"""Integrated gradients and head patching, done the plain way on transformers' own models."""

import numpy as np
import torch
import transformers as hf
from torch.overrides import TorchFunctionMode

# The end of the name of the layer that takes the heads' outputs side by side. XLNet has a weight in place of one.
PROJECTIONS = ("attention.output.dense", "attention.dense", "out_lin", "attn.c_proj", "attn.Wo", "o_proj")


def load_directly(folder):
    kind = getattr(hf, hf.AutoConfig.from_pretrained(folder).architectures[0])
    return kind.from_pretrained(folder).requires_grad_(False), hf.AutoTokenizer.from_pretrained(folder)


def encode(model, tokenizer, *texts):
    typed = model.config.model_type in ("bert", "xlnet", "albert")
    return dict(tokenizer(*texts, return_token_type_ids=typed, return_tensors="pt"))


def hiding(inputs, position):
    """With what makes XLNet predict the token at this position."""
    target = torch.eye(inputs["input_ids"].shape[1])[position]
    return inputs | {"perm_mask": target.expand(1, len(target), -1), "target_mapping": target[None, None]}


def plain_scores(model, inputs, logit_of, baseline, stays, steps=600):
    """By the midpoint rule. Gives each token's score, and the change in the logit."""
    inputs = dict(inputs)
    embeddings = model.get_input_embeddings()(inputs.pop("input_ids"))[0]
    start = torch.where(torch.tensor(stays)[:, None], embeddings, baseline)
    shares = torch.cat([(torch.arange(steps) + 0.5) / steps, torch.tensor([0.0, 1.0])])
    points = (start + shares[:, None, None] * (embeddings - start)).requires_grad_()
    others = {name: value.repeat_interleave(len(points), 0) for name, value in inputs.items()}
    logits = logit_of(model(inputs_embeds=points, **others))
    (gradients,) = torch.autograd.grad(logits[:steps].sum(), points)
    return (gradients.sum(0) / steps * (embeddings - start)).sum(1).numpy(), (logits[-1] - logits[-2]).item()


class _BeforeXLNetProjects(TorchFunctionMode):
    def __init__(self, change):
        super().__init__()
        self.change = change

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func is torch.einsum and args[0] == "ibnd,hnd->ibh":
            args = args[0], self.change(args[1]), args[2]
        return func(*args, **(kwargs or {}))


@torch.no_grad()
def plain_effects(model, inputs, contrast, logit_of):
    """(layer, head), from a whole pass for each head, with a hook on the output projections."""
    layers, heads = model.config.num_hidden_layers, model.config.num_attention_heads

    def run(given, layer=None, head=None, other=()):
        seen = []

        def change(outputs):
            """Their last axes are the head and its dimensions."""
            outputs = outputs.clone()
            if other and len(seen) // (len(other) // layers) == layer:
                outputs[..., head, :] = other[len(seen)][..., head, :]
            seen.append(outputs)
            return outputs

        def hook(_, arguments):
            return change(arguments[0].unflatten(-1, (heads, -1))).flatten(-2)

        projections = [module for name, module in model.named_modules() if name.endswith(PROJECTIONS)]
        hooks = [module.register_forward_pre_hook(hook) for module in projections]
        with _BeforeXLNetProjects(change):
            logit = logit_of(model(**given)).item()
        for one in hooks:
            one.remove()
        return logit, seen

    logit, _ = run(inputs)
    _, other = run(contrast)
    return np.array([[run(inputs, layer, head, other)[0] - logit for head in range(heads)] for layer in range(layers)])
