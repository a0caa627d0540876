"""Tables as LaTeX, Markdown and Parquet."""

import html
import re

import pyarrow as pa
from markdown_it import MarkdownIt
from pyarrow import parquet

from tb_export import cli
from tb_export.reports.markup import latex_bytes, markdown_bytes

AWKWARD = ["a|b", "<img src=x>", "*a* _b_ `c`", "[CLS](x)", "\\", "##ing", "&amp;", "~~a~~", "$a$", "銀行"]


def test_markdown_shows_each_token_as_it_is():
    table = pa.table({"a_b_": AWKWARD, "value": [0.5, None] * 5})
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown_bytes(table).decode())
    cells = [html.unescape(cell) for cell in re.findall(r"<t[hd](?: [^>]*)?>([^<]*)</t[hd]>", page)]
    assert (cells[::2], cells[1::2]) == (["a_b_", *AWKWARD], ["value", *["0.5000", ""] * 5])


def test_latex_escapes_text_and_aligns_numbers():
    table = pa.table({"the_token": ["[CLS]", r"\input{x}", "5% & #$", "a--b\n^~"], "n": [-1.5, None, 2, 0.25]})
    assert latex_bytes(table).decode().splitlines()[1:] == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"the\_token & n \\",
        r"\midrule",
        r"{[}CLS{]} & $-1.5000$ \\",
        r"\textbackslash{}input\{x\} &  \\",
        r"5\% \& \#\$ & $2.0000$ \\",
        r"a-{}-b\textbackslash{}n\textasciicircum{}\textasciitilde{} & $0.2500$ \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_report_writes_them(bilingual, tmp_path):
    for form in ("parquet", "tex", "md"):
        assert cli.run(["report", str(bilingual.path), "--table=heads", f"--output={tmp_path}/a.{form}"]) == 0
    heads = bilingual.heads()
    assert parquet.read_table(tmp_path / "a.parquet").equals(heads)
    entropy = f"{heads['entropy'][0].as_py():.4f}"
    assert f"1 & $1$ & ${entropy}$ &" in (tmp_path / "a.tex").read_text()
    assert f"| 1 | 1 | {entropy} |" in (tmp_path / "a.md").read_text()
