import json
import random
import shutil

import numpy as np
import pytest
import torch
import transformers as hf

import tb_export
from tb_export import cli
from tb_export.errors import DamagedRunError, ExportError, NotApplicableError
from tests.support import treebank
from tests.support.models import ENGLISH, configuration, random_model, save_tokenizer

TEXT = [" ".join(word[0] for word in tree) for tree in treebank.trees(60)]
SMALL = {"context": 40, "targets": 16, "windows": 4}


def topical(count, seed):
    """Text in which the context does help: each long stretch repeats one word."""
    pick = random.Random(seed)
    return [" ".join([pick.choice("abcdefgh")] * 400) for _ in range(count)]


@pytest.fixture
def ablate(tiny, tmp_path):
    def run(model="gpt2", corpus=TEXT, **options):
        model = tiny(model) if isinstance(model, str) else model
        return tb_export.ablate(model, corpus, tmp_path / "runs", **(SMALL | options))

    return run


def lines(table, **where):
    return [line for line in table.to_pylist() if all(line[key] == value for key, value in where.items())]


@torch.no_grad()
def test_losses_equal_transformers_own(ablate, tiny):
    result = ablate()
    tokenizer, model = hf.AutoTokenizer.from_pretrained(tiny("gpt2")), hf.GPT2LMHeadModel.from_pretrained(tiny("gpt2"))
    for name in ("untouched", "empty", "shuffle-words", "rare-words", "older-text"):
        losses = []
        for example in result.examples(name).to_pylist():
            context = tokenizer.encode(f" {example['context']}") if example["context"] else []
            targets, gap = tokenizer.encode(f" {example['targets']}")[:16], 39 - len(context)
            ids = torch.tensor([[0, *tokenizer.encode("\n") * gap, *context, *targets]])
            labels = [
                torch.where((torch.arange(56) >= a) & (torch.arange(56) < b), ids, -100)
                for a, b in ((41, 48), (48, 56))
            ]
            losses.append([model(ids, labels=one).loss.item() for one in labels])
        assert [line["loss"] for line in lines(result.information(), ablation=name)] == pytest.approx(
            np.mean(losses, 0), abs=1e-4
        )


@pytest.mark.parametrize(("family", "opens", "closes"), [("bert", 1, 1), ("xlnet", 0, 2), ("roberta", 1, 1)])
@torch.no_grad()
def test_movement_equals_transformers_own(ablate, tiny, family, opens, closes):
    result = ablate(family, ablations="rare-words", windows=2)
    tokenizer, model = hf.AutoTokenizer.from_pretrained(tiny(family)), hf.AutoModel.from_pretrained(tiny(family))
    frame = tokenizer("a", return_token_type_ids=True)

    def vectors(context, targets):
        context, targets = (tokenizer.encode(f" {text}", add_special_tokens=False) for text in (context, targets))
        gap = 40 - opens - len(context)
        ids = [*frame["input_ids"][:opens], *[9] * gap, *context, *targets[:16], *frame["input_ids"][-closes:]]
        mask, types = (
            [1] * opens + [0] * gap + [1] * (len(ids) - opens - gap),
            [0] * 56 + frame["token_type_ids"][-closes:],
        )
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": types}
        output = model(**{name: torch.tensor([value]) for name, value in inputs.items()}, output_hidden_states=True)
        return torch.cat(output.hidden_states)[:, 40:56]

    examples = result.examples("rare-words").to_pylist()
    cosines = [
        torch.cosine_similarity(vectors(e["context"], e["targets"]), vectors(e["original"], e["targets"]), -1)
        for e in examples
    ]
    expected = 1 - torch.stack(cosines).unflatten(-1, (2, 8)).mean((0, 3)).T.ravel()
    found = lines(result.movement(), ablation="rare-words")
    assert [line["distance"] for line in found] == pytest.approx(expected.tolist(), abs=1e-5)
    assert found[0]["distance"] == 0 and found[0]["share"] is None and found[-1]["distance"] > 1e-3
    assert [line["share"] for line in result.overview().to_pylist()[:4]] == [0, 0, 1, 1]
    with pytest.raises(NotApplicableError, match="causal"):
        result.information()


def test_a_loaded_classifiers_head_is_not_taken_for_a_language_models(tiny, tmp_path):
    model = hf.AutoModelForSequenceClassification.from_pretrained(tiny("gpt2"))
    result = tb_export.ablate(model, TEXT, tmp_path, context=16, targets=8, windows=2, ablations="empty")
    assert "has no language-model head" in " ".join(result.description()) and len(result.movement())


def test_a_seed_repeats_a_result_whatever_else_is_run(ablate):
    first, again, other = ablate(), ablate(ablations="shuffle-words"), ablate(ablations="shuffle-words", seed=1)
    assert [result.path.name for result in (first, again)] == [
        "tiny-gpt2-corpus-ablation",
        "tiny-gpt2-corpus-ablation-2",
    ]
    assert first.examples("shuffle-words") == again.examples("shuffle-words") != other.examples("shuffle-words")
    assert first.examples("untouched") == other.examples("untouched")


def test_training_teaches_each_copy_to_use_its_context(ablate, tiny):
    model, tokenizer = (
        hf.GPT2LMHeadModel(configuration("gpt2", n_layer=1)),
        hf.AutoTokenizer.from_pretrained(tiny("gpt2")),
    )
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    options = {"context": 12, "targets": 6, "windows": 12, "ablations": "shuffle-sentences", "tokenizer": tokenizer}
    training = {"train": topical(30, 1), "train_windows": 64, "train_batch": 16, "epochs": 6, "learning_rate": 5e-3}
    result = ablate(model, topical(12, 0), **options, **training)
    assert model.training and all(torch.equal(weight, before[name]) for name, weight in model.state_dict().items())
    table = result.information()
    fixed, trained = (
        {line["ablation"]: line for line in lines(table, model=name, range="mid")} for name in ("fixed", "trained")
    )
    assert all(trained[name]["loss"] < fixed[name]["loss"] - 2 for name in fixed) and len(trained) == 3
    assert trained["untouched"]["loss"] != trained["empty"]["loss"]
    assert ablate(model, topical(12, 0), **options, **training).information() == table
    assert "fine-tuned" in " ".join(result.description()) and "in the training corpus too" in result.record.notes[-1]


def test_the_untouched_context_scores_0_and_the_empty_one_1(pretrained, tmp_path):
    sentence = "Marta Quill kept bees on the roof of the Orlov mill and sold the honey in Tarnby on Fridays and "
    options = {"context": 32, "targets": 24, "windows": 3, "ablations": "shuffle-sentences,shuffle-words"}
    table = tb_export.ablate(pretrained("gpt2"), [{"text": sentence * 9}], tmp_path, **options).information()
    shares = {
        line["ablation"]: [line["share_low"], line["share"], line["share_high"]] for line in lines(table, range="mid")
    }
    assert shares["untouched"] == [0, 0, 0] and shares["empty"] == [1, 1, 1]
    assert shares["shuffle-sentences"] == [0, 0, 0]  # there is only one
    assert 0.1 < shares["shuffle-words"][1] < 1


@torch.no_grad()
def test_the_empty_context_costs_what_the_start_of_a_text_does(pretrained, tmp_path):
    text = " ".join(ENGLISH * 8)
    result = tb_export.ablate(
        pretrained("gpt2"), [{"text": text}], tmp_path, context=256, targets=96, windows=1, ablations="empty"
    )
    tokenizer, model = hf.AutoTokenizer.from_pretrained("gpt2"), hf.GPT2LMHeadModel.from_pretrained("gpt2")
    ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer.encode(f" {result.examples('empty')['targets'][0]}")[:96]]])
    natural = model(ids, labels=torch.where(torch.arange(97) > 1, ids, -100)).loss.item()
    losses = [line["loss"] for line in lines(result.information(), ablation="empty")]
    assert np.average(losses, weights=[47, 48]) == pytest.approx(natural, abs=0.2)


def test_entities_come_from_the_corpus_and_missing_tags_are_named(ablate, tmp_path):
    corpus = treebank.write_bio(tmp_path / "names.bio", treebank.tagged_names(60))
    result = ablate(corpus=corpus)
    for example in result.examples("entities").to_pylist():
        assert example["context"].split() == [word for word in example["original"].split() if word.istitle()]
    assert len(result.record.skipped) == 6 and "needs parts of speech" in result.description()[-1]
    with pytest.raises(NotApplicableError, match=r"nouns needs parts of speech.*`tagger`"):
        ablate(corpus=corpus, ablations="nouns")


@torch.no_grad()
def test_a_tagger_chooses_the_words(ablate, tmp_path):
    config = configuration("bert", id2label={0: "DET", 1: "NOUN", 2: "VERB"})
    tagger = random_model(config, hf.AutoModelForTokenClassification)
    tagger.classifier.weight *= 30
    tagger.save_pretrained(tmp_path / "tagger")
    save_tokenizer("bert", tmp_path / "tagger")
    tokenizer, words, tags = hf.AutoTokenizer.from_pretrained(tmp_path / "tagger"), " ".join(TEXT).split(), []
    for text in TEXT:
        inputs = tokenizer(text.split(), is_split_into_words=True, return_tensors="pt")
        best = tagger(**inputs).logits[0].argmax(-1)
        tags += [int(best[inputs.word_ids().index(word)]) for word in range(len(text.split()))]
    result = ablate(tagger=tmp_path / "tagger", ablations="nouns,nouns-verbs,function-words")
    for name, kept in {"nouns": [1], "nouns-verbs": [1, 2], "function-words": [0]}.items():
        for example in result.examples(name).to_pylist():
            start = len(" ".join(words).partition(f"{example['original']} {example['targets']}")[0].split())
            span = range(start, start + len(example["original"].split()))
            assert example["context"].split() == [words[word] for word in span if tags[word] in kept]
    assert len(set(tags)) > 1
    for example in ablate(tagger=tmp_path / "tagger").examples("nouns-verbs-extended").to_pylist():
        end = len(" ".join(words).partition(f"{example['original']} {example['targets']}")[0].split())
        end += len(example["original"].split())
        kept = [word for word, tag in zip(words[:end], tags, strict=False) if tag in (1, 2)]
        assert example["context"].split() == kept[-len(example["context"].split()) :]
        assert example["tokens"] > 32


def test_windows_that_older_text_cannot_fill_are_counted(ablate, tmp_path):
    tree = next(treebank.trees(1))
    sparse = [[(word[0], "NOUN" if number == 0 else "DET", *word[2:]) for word in tree] for number in range(60)]
    result = ablate(corpus=treebank.write_conllu(tmp_path / "t.conllu", sparse), ablations="nouns-verbs-extended")
    assert "In 4 of 4 windows, the older text has too few nouns and verbs" in " ".join(result.description())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ablations": "shuffle"}, "no ablation 'shuffle'. Choose from all, shuffle-words"),
        ({"corpus": TEXT[:2]}, "Give more text"),
        ({"context": 1020}, "more than the 1,024 tokens"),
        ({"model": "bert", "train": TEXT}, "needs a causal model"),
        ({"windows": 0}, "Give 1 or more"),
        ({"window": 3}, "no option 'window'"),
    ],
)
def test_refusals_name_the_remedy_and_leave_nothing(ablate, tmp_path, options, message):
    with pytest.raises(ExportError, match=message):
        ablate(**options)
    assert not list(tmp_path.glob("runs/*"))


def test_the_command_writes_a_folder_that_moves_and_is_reported(tiny, export, tmp_path, capsys):
    (tmp_path / "text.txt").write_text("\n".join(TEXT))
    command = ["ablate", "--model", str(tiny("gpt2")), str(tmp_path / "text.txt"), "--logdir", str(tmp_path / "runs")]
    command += ["--name", "a", "--context", "40", "--targets", "16", "--windows", "3"]
    assert cli.run(command) == 0
    out, err = capsys.readouterr()
    assert "shuffle-within-trigrams" in out and "mix lost information with unfamiliar input" in err
    assert cli.run(command) == 2 and "never overwritten" in capsys.readouterr().err
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["a"]
    assert not any(str(tmp_path.parent).encode() in file.read_bytes() for file in (tmp_path / "runs/a").iterdir())

    moved = tb_export.open_ablation(shutil.copytree(tmp_path / "runs/a", tmp_path / "moved"))
    report = ["report", str(export(family="gpt2").path), "--table"]
    assert cli.run([*report, "ablation", "--output", str(tmp_path / "a.json")]) == 0
    assert json.loads((tmp_path / "a.json").read_text()) == [
        {"result": "a"} | line for line in moved.information().to_pylist()
    ]
    assert cli.run(["report", str(moved.path)]) == 0 and "older-text" in capsys.readouterr().out
    assert cli.run(["report", str(moved.path), "--table", "heads"]) == 2
    for table in ("ablation", "movement"):
        assert cli.run([*report, table, "--output", str(tmp_path / "a.svg")]) == 0
        assert "older-text" in (tmp_path / "a.svg").read_text()

    (moved.path / "measures.npz").write_bytes(b"")
    with pytest.raises(DamagedRunError):
        tb_export.open_ablation(moved.path)
    (moved.path / "ablation.json").write_text('{"format": 99}')
    with pytest.raises(ExportError, match="Upgrade"):
        tb_export.open_ablation(moved.path)
