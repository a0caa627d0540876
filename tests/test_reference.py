"""The Python reference is complete, and is what the docstrings say."""

import inspect
import re
import shutil

import docstring_parser
import pytest

import tb_export
from scripts.write_reference import PAGE, page, parameters, public_items
from tests.releases.tables import everything
from tests.support.models import ROOT


def test_the_page_is_up_to_date():
    assert PAGE.read_text("utf-8") == page(), "run: make docs"


@pytest.mark.parametrize(("name", "item"), list(public_items()), ids=[name for name, _ in public_items()])
def test_every_parameter_is_explained(name, item):
    text = docstring_parser.parse(inspect.getdoc(item) or "", docstring_parser.DocstringStyle.GOOGLE)
    assert text.short_description
    assert [one.arg_name for one in text.params] == [one.name for one in parameters(item)]


def test_every_column_is_explained(tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "releases" / "4175b44.zip", tmp_path)
    owners = {"comparison": tb_export.Comparison.layers, "information": tb_export.Ablation.information}
    owners["movement"] = tb_export.Ablation.movement
    corpus_columns = {"label", "word_id", "lemma", "upos", "xpos", "feats", "head", "deprel"}
    for name, table in everything(tmp_path).items():
        if isinstance(table[0], dict):
            explained = set(re.findall(r"`(\w+)`", inspect.getdoc(owners.get(name) or getattr(tb_export.Run, name))))
            endings = "|".join(word for word in explained if word.startswith("_")) or "$^"
            stems = {re.sub(f"({endings})+$", "", column) for column in table[0].keys() - explained}
            stems = {re.sub("^probability_.+", "probability_LABEL", stem) for stem in stems}
            assert stems - explained - {"note"} <= (corpus_columns if name in ("rows", "tokens") else set()), name
