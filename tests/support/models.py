"""Tiny real models with random weights, and tokenizers trained on the example corpus."""

import io
import json
from pathlib import Path

import sentencepiece
import tokenizers
import torch
import transformers as hf

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
SENTENCES = [line.split("\t")[-1] for line in (EXAMPLES / "ambiguity.tsv").read_text("utf-8").splitlines()[1:]]
ENGLISH = SENTENCES[::2]
ALPHABET = [chr(code) for code in range(33, 127)]

FAMILIES = ["bert", "xlnet", "roberta", "xlm-roberta", "distilbert", "albert", "modernbert", "gpt2"]
SIZES = {"num_hidden_layers": 3, "num_attention_heads": 4, "hidden_size": 64, "intermediate_size": 96}


def wordpiece_vocabulary():
    characters = sorted({*"".join(SENTENCES), *ALPHABET} - {" "})
    words = sorted({word.strip(".") for text in ENGLISH for word in text.split() if 1 < len(word.strip(".")) < 7})
    pieces = [*characters, *(f"##{c}" for c in characters), *words, "##ing", "007", "1e5", "cannot"]
    return {piece: index for index, piece in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces])}


def byte_level_bpe(specials):
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(SENTENCES, vocab_size=480, special_tokens=specials, show_progress=False)
    model = json.loads(trained.to_str())["model"]
    return {"vocab": model["vocab"], "merges": [tuple(merge) for merge in model["merges"]]}


def train_sentencepiece(path, sentences, **symbols):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter([*sentences, " ".join(ALPHABET)]),
        model_writer=model,
        vocab_size=400,
        hard_vocab_limit=False,
        character_coverage=1,
        minloglevel=2,
        **symbols,
    )
    path.write_bytes(model.getvalue())


def save_tokenizer(family, folder):
    """SentencePiece families get only their .model file, as on the hub."""
    if family == "xlnet":
        control = ["<cls>", "<sep>", "<pad>", "<mask>", "<eod>"]
        train_sentencepiece(folder / "spiece.model", ENGLISH, control_symbols=control, user_defined_symbols=["<eop>"])
    elif family == "albert":
        ids = {"pad_id": 0, "unk_id": 1, "bos_id": -1, "eos_id": -1, "control_symbols": ["[CLS]", "[SEP]", "[MASK]"]}
        train_sentencepiece(folder / "spiece.model", [text.lower() for text in ENGLISH], **ids)
    elif family == "xlm-roberta":
        train_sentencepiece(folder / "sentencepiece.bpe.model", SENTENCES)
    elif family == "t5":
        train_sentencepiece(folder / "spiece.model", ENGLISH, pad_id=0, eos_id=1, unk_id=2, bos_id=-1)
    elif family in ("roberta", "bart"):
        hf.RobertaTokenizer(**byte_level_bpe(["<s>", "<pad>", "</s>", "<unk>", "<mask>"])).save_pretrained(folder)
    elif family in ("gpt2", "gpt_neox", "llama"):
        hf.GPT2Tokenizer(**byte_level_bpe(["<|endoftext|>"])).save_pretrained(folder)
    elif family == "modernbert":
        names = {"pad_token": "[PAD]", "cls_token": "[CLS]", "sep_token": "[SEP]", "unk_token": "[UNK]"}
        backend = hf.GPT2Tokenizer(**byte_level_bpe([*names.values(), "<|endoftext|>"])).backend_tokenizer
        backend.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 1))
        hf.PreTrainedTokenizerFast(tokenizer_object=backend, **names).save_pretrained(folder)
    else:
        hf.BertTokenizer(vocab=wordpiece_vocabulary(), do_lower_case=False).save_pretrained(folder)


def configuration(family, **changes):
    sizes = {
        "xlnet": {"n_layer": 3, "n_head": 4, "d_model": 64, "d_inner": 96},
        "distilbert": {"n_layers": 3, "n_heads": 4, "dim": 64, "hidden_dim": 96},
        "gpt2": {"n_layer": 3, "n_head": 4, "n_embd": 64, "bos_token_id": 0, "eos_token_id": 0},
        # Their two stacks differ in size, so that one cannot pass for the other.
        "t5": {"num_layers": 3, "num_decoder_layers": 2, "num_heads": 4, "d_model": 64, "d_kv": 16, "d_ff": 96}
        | {"decoder_start_token_id": 0},
        "bart": {"encoder_layers": 3, "encoder_attention_heads": 4, "encoder_ffn_dim": 96, "d_model": 64}
        | {"decoder_layers": 2, "decoder_attention_heads": 2, "decoder_ffn_dim": 96},
        "llama": SIZES | {"num_key_value_heads": 2},
        "albert": SIZES | {"embedding_size": 16},
        "squeezebert": SIZES | {"embedding_size": 64},
        "mobilebert": SIZES | {"embedding_size": 16, "intra_bottleneck_size": 32, "normalization_type": "layer_norm"},
        "roberta": SIZES | {"type_vocab_size": 1, "max_position_embeddings": 514},
        "xlm-roberta": SIZES | {"type_vocab_size": 1, "max_position_embeddings": 514},
        "modernbert": SIZES
        | {"local_attention": 8, "pad_token_id": 0}
        | {"cls_token_id": 1, "bos_token_id": 1, "sep_token_id": 2, "eos_token_id": 2},
    }.get(family, SIZES)
    return hf.AutoConfig.for_model(family, **({"vocab_size": 700} | sizes | changes))


def random_model(config, auto=hf.AutoModel):
    """Weights large enough that attention is far from uniform, and biases that are not zero."""
    torch.manual_seed(0)
    model = auto.from_config(config)
    with torch.no_grad():
        for weight in model.parameters():
            weight += 0.12 * torch.randn_like(weight)
    return model.eval()


def save_model(family, folder, auto=None, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    config = configuration(family, **changes)
    if auto:
        random_model(config, auto).save_pretrained(folder)
    elif family == "xlnet":  # laid out like its hub repository
        config.save_pretrained(folder)
        torch.save(random_model(config, hf.AutoModelForCausalLM).state_dict(), folder / "pytorch_model.bin")
    else:
        random_model(config).save_pretrained(folder)
    save_tokenizer(family, folder)
    return folder


def save_classifier(
    family, folder, labels=("no", "maybe", "yes"), auto=hf.AutoModelForSequenceClassification, **changes
):
    names = {"id2label": dict(enumerate(labels)), "label2id": {label: n for n, label in enumerate(labels)}}
    return save_model(family, folder, auto, **names, **changes)


def save_language_model(family, folder, **changes):
    is_causal = family in ("gpt2", "gpt_neox", "llama", "xlnet")
    return save_model(family, folder, hf.AutoModelForCausalLM if is_causal else hf.AutoModelForMaskedLM, **changes)


class Direct:
    """transformers run directly, one row at a time."""

    def __init__(self, location):
        self.tokenizer = hf.AutoTokenizer.from_pretrained(location)
        self.model = hf.AutoModel.from_pretrained(location, attn_implementation="eager").eval()

    @torch.no_grad()
    def __call__(self, text, pair=None):
        """The ids, the vectors by layer name, and (layer, head, query, key) attention."""
        typed = self.model.config.model_type in ("bert", "xlnet", "albert", "mobilebert")
        inputs = self.tokenizer(text, pair, return_token_type_ids=typed, return_tensors="pt")
        output = self.model(**inputs, output_hidden_states=True, output_attentions=True)
        vectors = {layer: state[0].numpy() for layer, state in enumerate(output.hidden_states)}
        vectors["lookup"] = self.model.get_input_embeddings()(inputs["input_ids"])[0].numpy()
        return inputs["input_ids"][0].tolist(), vectors, torch.cat(output.attentions).numpy()
