"""A tiny decoder in which a row's first token, and every full stop, is massive."""

import torch
import transformers as hf

from tests.support.models import save_model


def save_massive_model(folder):
    model = hf.AutoModel.from_pretrained(save_model("gpt2", folder))
    stop = hf.AutoTokenizer.from_pretrained(folder).convert_tokens_to_ids(".")
    with torch.no_grad():
        model.wpe.weight[0, 5] += 400
        model.wte.weight[stop, 9] += 150
    model.save_pretrained(folder)
    return folder
