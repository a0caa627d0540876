"""Which of its context does GPT-2 use on WikiText-2?

    python examples/ablate_gpt2.py wiki.valid.tokens [--windows 12] [--logdir runs]

The file is WikiText-2's validation text (Merity et al. 2016), or any other running text. `tb-export serve runs`
then shows the bars and the contexts behind them.
"""

import argparse

import tb_export

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("text")
parser.add_argument("--windows", type=int, default=12)
parser.add_argument("--logdir", default="runs")
arguments = parser.parse_args()

result = tb_export.ablate(
    "gpt2", arguments.text, arguments.logdir, tagger="dslim/bert-base-NER", windows=arguments.windows
)

print(*result.description(), sep="\n")
for line in result.information().to_pylist():
    share, low, high = (
        "?" if line[name] is None else f"{line[name]:.0%}" for name in ("share", "share_low", "share_high")
    )
    print(f"{line['ablation']:30} {line['range']:5} {share:>5} lost ({low} to {high})")
