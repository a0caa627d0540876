"""Fine-tune a small BERT on sentence pairs, and watch it change in TensorBoard. It takes about a minute on a CPU.

    python examples/watch_training.py pairs.tsv
    tb-export serve watched

The file is any corpus of pairs with a column of labels, such as XNLI's or MRPC's (--label-column Quality).
"""

import argparse
import random
from pathlib import Path

import transformers

import tb_export
from tb_export.corpus import read_corpus
from tb_export.options.export import CorpusOptions


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--label-column", default="label")
    parser.add_argument("--model", default="google/bert_uncased_L-2_H-128_A-2")
    parser.add_argument("--epochs", type=float, default=4)
    parser.add_argument("--output", default="watched")
    arguments = parser.parse_args()

    table = read_corpus(arguments.corpus, CorpusOptions()).rows
    if arguments.label_column not in table.column_names:
        parser.error(f"choose a --label-column from {', '.join(table.column_names)}")
    rows = (
        table.select(["text", "text_pair", arguments.label_column])
        .rename_columns(["text", "text_pair", "label"])
        .to_pylist()
    )
    random.Random(0).shuffle(rows)
    held_out, training = rows[: len(rows) // 6], rows[len(rows) // 6 :]
    labels = sorted({row["label"] for row in rows})

    transformers.set_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(
        arguments.model, id2label=dict(enumerate(labels))
    )
    examples = [
        {
            **tokenizer(row["text"], row["text_pair"], truncation=True, max_length=128),
            "labels": labels.index(row["label"]),
        }
        for row in training
    ]
    settings = transformers.TrainingArguments(
        arguments.output,
        num_train_epochs=arguments.epochs,
        learning_rate=1e-4,
        per_device_train_batch_size=16,
        logging_steps=20,
        save_strategy="no",
        report_to="tensorboard",
    )
    callback = tb_export.ExportCallback(held_out, gradients=True, truncate_pairs=True)
    transformers.Trainer(
        model, settings, train_dataset=examples, processing_class=tokenizer, callbacks=[callback]
    ).train()

    last = tb_export.open_run(callback.paths[-1])
    for line in last.steps().to_pylist():
        if line["layer"] == str(last.layers[-1]):
            accuracy, anisotropy = (
                "undefined" if line[name] is None else f"{line[name]:.3f}" for name in ("accuracy", "anisotropy")
            )
            print(f"step {line['step']:5}: held-out accuracy {accuracy}, anisotropy {anisotropy}")
    print(last.summary())


if __name__ == "__main__":
    main()
