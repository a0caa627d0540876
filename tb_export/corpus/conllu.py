"""CoNLL-U: sentences with their own words, placed in the sentence's text."""

import re
from dataclasses import replace

import numpy as np

from tb_export.corpus.records import records_to_sheet
from tb_export.corpus.sheet import Origin, Sheet
from tb_export.corpus.words import split_sentences, with_words, word_starts
from tb_export.errors import CorpusError
from tb_export.options.export import CorpusOptions

FIELDS = ("word_id", "form", "lemma", "upos", "xpos", "feats", "head", "deprel", "deps", "misc")
KEPT_FIELDS = ("word_id", "lemma", "upos", "xpos", "feats", "head", "deprel")

WORD_LINE = re.compile(r"[0-9]{1,9}(?:[-.][0-9]{1,9})?\t *[^\s][^\t]*(?:\t[^\t]*){8}\s*")


def read_conllu(text: str, origin: Origin, options: CorpusOptions) -> Sheet:
    records, texts, forms, lines, fused, cells = [], [], [], [], [], []
    for comments, first, word_lines in split_sentences(text, "#"):
        rebuilt = ""
        sentence = []
        places = []
        for line, token, words in _tokens(word_lines, first, origin):
            rebuilt += token[1] if "SpaceAfter=No" in token[-1] else f"{token[1]} "
            if len(words) > 1 and "".join(word[1] for word in words) != token[1]:
                # French "du" is "de" + "le": neither has letters of its own.
                words = [["+".join(values) for values in zip(*words, strict=True)]]
                fused.append(line)
            for word in words:
                sentence.append(token[1] if len(words) == 1 else word[1])
                places.append(line)
                cells += word
        texts.append(comments.pop("text", "") or rebuilt.removesuffix(" "))
        if (found := len(word_starts(sentence, texts[-1]))) < len(sentence):
            raise CorpusError(
                f"{origin.at(places[found])} has the word {sentence[found]!r}, which does not come next in its "
                "sentence. Correct the '# text' line, or remove it to use the words alone."
            )
        records.append(comments)
        forms.append(sentence)
        lines.append(first)
    sheet = records_to_sheet(records, origin, "CoNLL-U", np.array(lines, np.int64))
    if fused:
        note = f"{origin.at(*fused)}: a contraction is kept as one word, with its words' tags joined by '+'."
        sheet = replace(sheet, notes=(note,))
    return with_words(sheet, forms, texts, {name: cells[FIELDS.index(name) :: len(FIELDS)] for name in KEPT_FIELDS})


def _tokens(lines: list[str], first: int, origin: Origin) -> list[tuple[int, list[str], list[list[str]]]]:
    """For each stretch of the text: its line, its fields, and the fields of the words that it stands for."""
    tokens: list[tuple[int, list[str], list[list[str]]]] = []
    last_word = range_end = 0
    for number, line in enumerate(lines, first):
        if not WORD_LINE.fullmatch(line):
            raise CorpusError(
                f"{origin.at(number)} is not a CoNLL-U word: that takes a number, a form and 8 more fields, with "
                "tabs between them. Correct the line, or name another --format."
            )
        fields = line.split("\t", len(FIELDS) - 1)
        if "-" in fields[0]:
            range_end = int(fields[0].partition("-")[2])
            tokens.append((number, fields, []))
        elif "." not in fields[0]:  # An empty node, such as 3.1, stands for a word that the text leaves out.
            last_word += 1
            if int(fields[0]) != last_word:
                raise CorpusError(
                    f"{origin.at(number)} is word {fields[0]}, but word {last_word} should come next. "
                    "Number each sentence's words from 1, and end it with a blank line."
                )
            if last_word > range_end:
                tokens.append((number, fields, []))
            tokens[-1][2].append(fields)
    return tokens
