"""Small tagged corpora, generated from model-written word lists with model-labelled tags."""

import random

WORDS = {
    "DET": ["the", "a", "every"],
    "ADJ": ["old", "muddy", "green"],
    "NOUN": ["bank", "river", "station", "account", "watch", "rate"],
    "VERB": ["opened", "raised", "watch", "bank"],
    "ADV": ["slowly", "again"],
}
NAMES = {"PER": [["Ann"], ["Ann", "Lee"], ["Tom", "Lee", "Hill"]], "LOC": [["Kyoto"], ["Lee", "Hill"]]}
JAPANESE = ["彼女", "は", "駅", "の", "近く", "銀行", "で", "口座", "を", "開いた", "三月", "に", "金利", "その"]


def trees(count, seed=0):
    """Sentences of (form, upos, head, deprel)."""
    pick = random.Random(seed)
    for _ in range(count):
        before, after = pick.randrange(3), pick.randrange(2)
        verb = before + 3
        noun = verb + after + 2
        shape = [("DET", verb - 1, "det"), *[("ADJ", verb - 1, "amod")] * before, ("NOUN", verb, "nsubj")]
        shape += [("VERB", 0, "root"), ("DET", noun, "det"), *[("ADJ", noun, "amod")] * after, ("NOUN", verb, "obj")]
        shape += [("ADV", verb, "advmod")] * pick.randrange(2)
        yield [*((pick.choice(WORDS[word[0]]), *word) for word in shape), (".", "PUNCT", verb, "punct")]


def write_conllu(path, sentences, spaces=True):
    misc = "_" if spaces else "SpaceAfter=No"
    blocks = (
        "".join(
            f"{n}\t{form}\t_\t{upos}\t_\t_\t{head}\t{rel}\t_\t{misc}\n"
            for n, (form, upos, head, rel) in enumerate(s, 1)
        )
        for s in sentences
    )
    path.write_text("\n".join(blocks), "utf-8")
    return path


def tagged_names(count):
    """Sentences of (word, BIO tag)."""
    pick = random.Random(0)
    for tree in trees(count):
        words = []
        for form, upos, *_ in tree:
            kind = pick.choice(list(NAMES))
            name = [(word, f"{'BI'[n > 0]}-{kind}") for n, word in enumerate(pick.choice(NAMES[kind]))]
            words += name if upos == "NOUN" and pick.random() < 0.7 else [(form, "O")]
        yield words


def write_bio(path, sentences):
    path.write_text("\n".join("".join(f"{word} {tag}\n" for word, tag in words) for words in sentences), "utf-8")
    return path


def japanese_words(count):
    """Lists of words in random order."""
    pick = random.Random(0)
    return [pick.choices(JAPANESE, k=pick.randint(4, 9)) for _ in range(count)]


def write_japanese(path, sentences):
    return write_conllu(path, [[(word, "X", "_", "_") for word in words] for words in sentences], spaces=False)
