"""What holds for every table."""

from xml.etree import ElementTree

import pytest

from tb_export import cli
from tb_export.reports.catalogue import REPORTS

pytest_plugins = ["tests.plugin.complete"]

HOMES = {"ablation": "ablation", "movement": "ablation", "cross_attention": "t5/decoder"}
HOMES |= {"span_scores": "tagger", "answers": "questions", "answer_scores": "questions", "surprisal": "causal"}


@pytest.fixture
def texts(complete, tmp_path):
    """The texts of a table's chart."""

    def draw(name, *options):
        command = ["report", str(complete / HOMES.get(name, "series/step-000001")), "--table", name, *options]
        for option, value in {"against": complete / "series/step-000000", "target": "upos"}.items():
            if option in REPORTS[name].takes:
                command.append(f"--{option}={value}")
        if name == "attention_edit":
            command.append(f"--typed={complete / 'series/step-000000'}")
        assert cli.run([*command, "--output", str(tmp_path / "a.svg")]) == 0
        return [text.text or "" for text in ElementTree.parse(tmp_path / "a.svg").findall(".//{*}text")]

    return draw


def test_the_list_describes_each_table_in_a_line(capsys):
    assert cli.run(["report", "--table", "list"]) == 0
    listed = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert list(listed) == list(REPORTS)
    assert len(set(listed.values())) == len(REPORTS)
    assert listed["cka"] == "Linear CKA between every two layers"


# These runs have no massive token, and their models are not kept.
@pytest.mark.parametrize("name", [name for name in REPORTS if name != "massive" and "model" not in REPORTS[name].takes])
def test_each_chart_names_its_run_and_has_plain_numbers(texts, name):
    run = {"steps": "series", "drift": "series", "cross_attention": "decoder"}.get(name, HOMES.get(name, "step-000001"))
    drawn = texts(name)
    assert run in "".join(drawn)  # a title may break at a hyphen
    assert not any("mathdefault" in text for text in drawn)


@pytest.mark.parametrize(
    ("name", "options", "quantity"),
    [
        ("attention", "--rollout --hide-first", "rollout, renormalised without the first token"),
        ("gradients", "--hide-special", "attention × gradient, without special tokens"),
        ("cross_attention", "--words", "cross-attention"),
        ("compare_attention", "--unusual", "attention minus the corpus mean"),
    ],
)
def test_a_maps_colour_bar_says_what_the_switches_made_of_it(texts, name, options, quantity):
    assert f"{quantity} (square-root scale)" in texts(name, *options.split(), "--width=20")
