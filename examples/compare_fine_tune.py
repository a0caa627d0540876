"""What did fine-tuning on SST-2 change in DistilBERT?

    python examples/compare_fine_tune.py sst2/dev.tsv --pictures pictures
    tb-export serve runs

The file has the columns `sentence` and `label`. The 872 rows of SST-2's dev set take about 2 GB of disk.
"""

import argparse
from pathlib import Path

import numpy as np
import transformers

import tb_export
from tb_export import cli

BEFORE, AFTER = "distilbert-base-uncased", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--logdir", type=Path, default=Path("runs"))
    parser.add_argument("--pictures", type=Path, help="a folder for the charts")
    parser.add_argument("--check", action="store_true", help="also run transformers' pipeline, and compare with it")
    arguments = parser.parse_args()

    def run_of(model: str, name: str) -> tb_export.Run:
        if (arguments.logdir / name).exists():
            return tb_export.open_run(arguments.logdir / name)
        return tb_export.export(model, arguments.corpus, arguments.logdir, name, max_points=5000, checkpoint=False)

    before, after = run_of(BEFORE, "distilbert"), run_of(AFTER, "distilbert-sst2")
    print(after.summary())
    if arguments.check:
        answers = transformers.pipeline("text-classification", AFTER)(after.rows["text"].to_pylist())
        same = np.equal([answer["label"] for answer in answers], after.rows["prediction"].to_pylist())
        gap = np.abs(np.subtract([answer["score"] for answer in answers], after.rows["confidence"])).max()
        print(f"{same.sum()} of {len(same)} predictions equal the pipeline's; confidences differ by at most {gap:.1e}.")

    command = ["compare", str(before.path), str(after.path)]
    cli.run(command)
    common = tb_export.compare(before, after).words(min_occurrences=5)["word"].to_pylist()
    print(
        "\nOf the words that occur 5 times or more\n  changed most:", *common[:12], "\n  changed least:", *common[-12:]
    )
    if arguments.pictures:
        for table in ("layers", "cka", "heads", "contextuality"):
            cli.run([*command, "--table", table, "--output", str(arguments.pictures / f"sst2-{table}.png")])


if __name__ == "__main__":
    main()
