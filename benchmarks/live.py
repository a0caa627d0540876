"""What a live model and surprisal add to the computing that they cannot do without."""

import statistics
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers as hf

import tb_export
from benchmarks.inputs import Inputs
from benchmarks.measure import print_table, timed
from tb_export.model.architecture import Architecture
from tb_export.model.fast.kernels import WeightMatmul
from tb_export.model.forward import Inputs as ModelInputs
from tb_export.model.language_head import LanguageHead
from tb_export.model.loading.source import find_model

# 25 of BERT's tokens, with [CLS] and [SEP].
SENTENCE = "The old bank by the river closed last year, and the people of the town now keep their money at home."
# A usual batch on a CPU.
TOKENS = 512


def medians(calls: dict[str, Callable[[], Any]], repeats: int) -> dict[str, float]:
    """Milliseconds. The calls take turns, so that a busy moment slows all of them."""
    times = [[timed(call) for call in calls.values()] for _ in range(1 + repeats)][1:]
    return {name: 1000 * statistics.median(own) for name, own in zip(calls, zip(*times, strict=True), strict=True)}


def live(inputs: Inputs) -> None:
    """BERT-base on one sentence. The bare pass is transformers' default, and gives only the last layer."""
    name = "bert-base-uncased"
    model = tb_export.load_model(name, device="cpu", temporary_folder=inputs.work)
    bare = torch.inference_mode()(hf.AutoModel.from_pretrained(name))
    encoded = hf.AutoTokenizer.from_pretrained(name)(SENTENCE, return_tensors="pt")
    calls = {
        "bare forward pass": partial(bare, **encoded),
        "model.run": partial(model.run, SENTENCE),
        "model.predict": partial(model.predict, SENTENCE),
    }
    times = medians(calls, 30)
    lines = [{"call": call, "ms": ms, "bare passes": ms / times["bare forward pass"]} for call, ms in times.items()]
    print_table(f"A live {name}, {encoded['input_ids'].numel()} tokens", lines)


@torch.inference_mode()
def surprisal(inputs: Inputs) -> None:
    """GPT-2's, on one core as in an export's worker, against the quicker of two ways to do only its multiplication."""
    source = find_model("gpt2", None, trust_remote_code=False)
    model = hf.AutoModelForCausalLM.from_pretrained("gpt2").requires_grad_(False)
    ids = source.tokenizer(" ".join([SENTENCE] * 30), return_tensors="np")["input_ids"][:, :TOKENS]
    head = LanguageHead(model, Architecture(source), ModelInputs(ids, 0 * ids, ids >= 0)[:, :8], TOKENS)
    following = torch.from_numpy(ids[0]).roll(-1)
    vectors = model.base_model(torch.from_numpy(ids)).last_hidden_state[0]
    calls = {
        "multiplication, torch": partial(model.lm_head, vectors),
        "multiplication, packed": partial(WeightMatmul(model.lm_head.weight, TOKENS), vectors),
        "surprisal and next token": partial(head.next_tokens, vectors, following),
    }
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    times = medians(calls, 9)
    torch.set_num_threads(threads)
    least = min(times["multiplication, torch"], times["multiplication, packed"])
    lines = [{"step": step, "ms": ms, "ratio": ms / least} for step, ms in times.items()]
    print_table(f"GPT-2's language head, {TOKENS} tokens", lines)
