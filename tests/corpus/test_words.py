import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tb_export.corpus import read_corpus
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions


def word(number, form, upos="X", misc="_"):
    return f"{number}\t{form}\t{form}\t{upos}\t_\t_\t0\troot\t_\t{misc}\n"


def spans(corpus):
    texts = corpus.rows["text"].to_pylist()
    return [texts[word["row"]][word["start"] : word["end"]] for word in corpus.words.to_pylist()]


def test_conllu_words_are_placed_in_the_text(read):
    content = "# sent_id = s1\n# genre = talk\n# text = 🙂 I'm  here\n" + word(1, "🙂") + word("2-3", "I'm")
    content += word(2, "I", "PRON") + word(3, "'m", "AUX") + word("3.1", "now") + word(4, "here")
    corpus = read("a.conllu", content)
    assert spans(corpus) == ["🙂", "I", "'m", "here"]
    assert corpus.words["upos"].to_pylist() == ["X", "PRON", "AUX", "X"]
    assert corpus.rows.select(["sentence_id", "genre"]).to_pylist() == [{"sentence_id": "s1", "genre": "talk"}]


def test_a_fused_contraction_is_one_word_with_both_tags(read):
    content = word("1-2", "du") + word(1, "de", "ADP") + word(2, "le", "DET")
    corpus = read("a.txt", content + word(3, "pain", misc="SpaceAfter=No") + word(4, "."))
    assert corpus.rows["text"].to_pylist() == ["du pain."]
    assert corpus.words["upos"].to_pylist() == ["ADP+DET", "X", "X"]


@pytest.mark.parametrize(
    "content",
    ["# text = Snow\n" + word(1, "Rain"), word(1, "Rain") + word(1, "Snow"), word(1, "Rain") + "2 falls VERB\n"],
)
def test_broken_conllu_is_refused_by_line(read, content):
    with pytest.raises(CorpusError, match="line 2"):
        read("a.conllu", content)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.bio", "-DOCSTART- O\n\nlanguage O\nOslo B-LOC\n\n\n# O"),
        ("a.txt", "language\tO\r\nOslo\tB-LOC\r\n\r\n#\tO\r\n"),
        ("a.conll", "language NN B-NP O\nOslo NNP I-NP B-LOC\n\n# SYM O O\n"),
        ("a.iob2", "# sent_id = 1\n1\tlanguage\tO\t-\n2\tOslo\tB-LOC\t-\n\n1\t#\tO\t-\n"),
        ("a.bio", "word tag\nlanguage O\nOslo B-LOC\n\n# O\n"),
    ],
)
def test_tagged_words_become_sentences(read, name, content):
    corpus = read(name, content)
    assert corpus.rows["text"].to_pylist() == ["language Oslo", "#"]
    assert corpus.words["tag"].to_pylist() == ["O", "B-LOC", "O"]


def test_a_word_without_its_tag_is_refused_by_line(read):
    with pytest.raises(CorpusError, match="line 2"):
        read("a.bio", "It O\nrains\nhard O\n")


def test_words_follow_their_rows_through_several_files_and_a_limit(save):
    paths = [save("a.bio", "One O\n\nTwo O\n"), save("b.conllu", word(1, "Three") + "\n" + word(1, "Four"))]
    corpus = read_corpus(paths, CorpusOptions(limit=2))
    assert spans(corpus) == ["One", "Three"]
    assert corpus.words["tag"].to_pylist() == ["O", ""]
    with pytest.raises(CorpusError, match="own words"):
        read_corpus([paths[0], save("c.txt", "It rains.")], CorpusOptions())


forms = st.text(st.characters(codec="utf-8", exclude_categories=["Z", "Cc", "Cf"]), min_size=1, max_size=4)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    sentences=st.lists(st.lists(forms, min_size=1, max_size=4), min_size=1, max_size=3), gap=st.sampled_from(["", " "])
)
def test_spans_hold_their_words_and_never_overlap(read, sentences, gap):
    bio = "\n".join("".join(f"{form} O\n" for form in words) for words in sentences)
    conllu = "\n".join(
        f"# text = {gap.join(words)}\n" + "".join(word(number, form) for number, form in enumerate(words, 1))
        for words in sentences
    )
    for corpus in read("a.bio", bio), read("a.conllu", conllu):
        assert spans(corpus) == [form for words in sentences for form in words]
        edges = [(word["row"], word[edge]) for word in corpus.words.to_pylist() for edge in ("start", "end")]
        assert edges == sorted(edges)


@pytest.mark.parametrize(
    ("name", "content", "tags"),
    [
        ("a.conll", "Ida PER\nrows O\n\nhome O\n", ["PER", "O", "O"]),
        ("a.conll", "Ida PROPN\nrows VERB\n\nhome ADV\n", ["PROPN", "VERB", "ADV"]),
        ("a.txt", "Ida\tPER\nrows\tO\n\nhome\tO\n", ["PER", "O", "O"]),
        ("a.conll", "Ida B-PER -\nrows O +\n\nhome O +\n", ["B-PER", "O", "O"]),
        ("a.txt", "Ida B-PER -\nrows O +\n\nhome O +\n", ["B-PER", "O", "O"]),
    ],
)
def test_tags_need_be_neither_prefixed_nor_last(read, name, content, tags):
    corpus = read(name, content)
    assert (corpus.rows["text"].to_pylist(), corpus.words["tag"].to_pylist()) == (["Ida rows", "home"], tags)


def test_lines_that_may_be_tagged_words_are_asked_about(read):
    content = "Ida PROPN\nrows VERB\n"
    with pytest.raises(CorpusError, match=r"`format=.bio.`.*`format=.lines.`"):
        read("a.txt", content)
    assert read("a.txt", content, format="bio").rows["text"].to_pylist() == ["Ida rows"]
    assert read("a.txt", content, format="lines").rows["text"].to_pylist() == content.splitlines()


def test_comments_above_tagged_words_give_their_id_and_text(read):
    content = "# sent_id = s4\n# text = Ida rows.\n1\tIda\tB-PER\n2\trows\tO\n3\t.\tO\n\n"
    corpus = read("a.iob2", content + "# sent_id = s9\n# text = du\n1\tde\tO\n2\tle\tO\n")
    assert corpus.rows.select(["sentence_id", "text"]).to_pydict() == {
        "sentence_id": ["s4", "s9"],
        "text": ["Ida rows.", "de le"],
    }
    assert spans(corpus) == ["Ida", "rows", ".", "de", "le"]
    assert "line 9" in corpus.notes[0]
