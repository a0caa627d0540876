"""Reproduce the BERT curves of Ethayarajh (2019) on sentences of SemEval's STS tasks.

    python examples/contextuality_curves.py sts/*.tsv --output curves.png

Each line of a file holds a score and two sentences, separated by tabs. 3,000 sentences take 2.5 GB of temporary disk.
"""

import argparse
import random
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import tb_export

# bert-base-cased, layers 0 to 12, from the result files of github.com/kawine/contextual.
PUBLISHED = {
    "anisotropy": ".105 .168 .219 .245 .327 .377 .420 .398 .399 .484 .561 .675 .477",
    "self_similarity": ".954 .921 .871 .823 .798 .781 .765 .744 .731 .754 .782 .839 .755",
    "intra_similarity": ".435 .522 .570 .590 .642 .695 .726 .711 .720 .771 .820 .870 .776",
}


def sample_sentences(files: list[Path], count: int) -> list[str]:
    lines = (line for file in files for line in file.read_text("utf-8").splitlines())
    sentences = sorted({sentence.strip() for line in lines for sentence in line.split("\t")[1:3]} - {""})
    return random.Random(0).sample(sentences, min(count, len(sentences)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--sentences", type=int, default=3000)
    parser.add_argument("--output", type=Path, default=Path("contextuality-curves.png"))
    arguments = parser.parse_args()
    sentences = sample_sentences(arguments.files, arguments.sentences)
    if not sentences:
        parser.error("no line holds a score and two sentences, separated by tabs")

    with tempfile.TemporaryDirectory() as logdir:
        options = {"layers": "0-12", "attention_budget": 0, "max_points": 1000, "checkpoint": False}
        table = tb_export.export("bert-base-cased", sentences, logdir, **options).contextuality()

    figure = Figure((11, 3.4), layout="constrained")
    for axes, (name, text) in zip(figure.subplots(1, 3, sharey=True), PUBLISHED.items(), strict=True):
        published, ours = np.array(text.split(), float), table[name].to_numpy()
        print(f"{name}: they differ by at most {np.abs(ours - published).max():.3f}")
        axes.plot(published, "s--", color="0.45", markersize=3, label="Ethayarajh (2019)")
        axes.plot(ours, "o-", color="#0072b2", markersize=4, label=f"tb-export, {len(sentences):,} sentences")
        axes.set(title=name, xlabel="layer", ylim=(0, 1), xticks=range(0, 13, 2))
        axes.spines[["top", "right"]].set_visible(False)
        for source, values in (("published", published), ("tb-export", ours)):
            print(f"  {source}", *(f"{value:.3f}" for value in values))
    figure.axes[0].set_ylabel("mean cosine")
    figure.axes[0].legend(frameon=False)
    figure.savefig(arguments.output, dpi=110)


if __name__ == "__main__":
    main()
