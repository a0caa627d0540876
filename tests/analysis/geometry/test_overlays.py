import numpy as np
import pytest
from scipy.spatial.distance import cdist

import tb_export
from tb_export.analysis.geometry.colours import point_colours
from tb_export.analysis.geometry.focus import Focus
from tb_export.analysis.geometry.maps import Map
from tb_export.analysis.geometry.overlays import row_paths, translation_arrows, typed_points
from tb_export.analysis.geometry.selections import MapView
from tests.support.geometry import ordinary, token_column
from tests.support.models import ENGLISH, SENTENCES, save_language_model


def test_numbers_are_a_gradient_unless_they_are_few_or_name_things(export):
    rows = [{"text": ENGLISH[n % 5], "score": n / 2, "stars": 2 - n % 3} for n in range(60)]
    store = export(rows, layers="1").store
    everything = np.ones(len(store.tokens), bool)
    np.testing.assert_array_equal(point_colours(store, "score", everything).numbers, store.token_rows / 2)
    assert [value for value, _ in point_colours(store, "stars", everything).legend] == ["2", "1", "0"]
    by_row = point_colours(store, "row", everything)
    assert (len({colour for _, colour in by_row.legend}), by_row.unlisted) == (48, 12)
    assert by_row.legend[0][0] == str(np.bincount(store.token_rows).argmax())
    for value, colour in by_row.legend:
        assert {by_row.palette[rank] for rank in by_row.ranks[store.token_rows == int(value)]} == {colour}


def test_a_legend_is_of_what_is_shown_and_a_language_keeps_its_colour(bilingual):
    japanese = token_column(bilingual, "lang") == "ja"
    both = point_colours(bilingual.store, "lang", np.ones_like(japanese)).legend
    assert point_colours(bilingual.store, "lang", japanese).legend == both[1:]


def test_surprisal_is_a_gradient_with_missing_values(tmp_path):
    run = tb_export.export(save_language_model("gpt2", tmp_path / "m"), ENGLISH, tmp_path / "runs", checkpoint=False)
    known = run.tokens["surprisal"].drop_null().to_numpy()
    colours = point_colours(run.store, "surprisal", np.ones(len(run.tokens), bool))
    assert (colours.low, colours.high, colours.missing) == (known.min(), known.max(), len(ENGLISH))
    np.testing.assert_array_equal(np.isnan(colours.numbers), token_column(run, "position") == 0)


def test_arrows_join_the_centres_of_the_shown_translations(export):
    rows = [{"text": ENGLISH[n], "sentence_id": n // 2, "lang": ("en", "de")[n % 2]} for n in range(6)]
    run = export(rows, layers="1")
    store, places = run.store, run.layout(1)
    arrows = translation_arrows(store, places, store.token_rows != 5)
    centres = [places[store.ordinary & (store.token_rows == row)].mean(0) for row in range(4)]
    assert "in en to their translations: 2 of the 2 pairs" in arrows.note
    np.testing.assert_allclose(arrows.ends, np.reshape(centres, (2, 2, 2)), atol=1e-6)


def test_the_followed_path_is_the_picked_words_centre_on_each_layers_map(bilingual):
    word = bilingual.find("station")
    paths = row_paths(Map(bilingual.store, MapView()), Focus(bilingual.store, 0, word[0], word[-1]))
    places = np.stack([bilingual.layout(layer) for layer in bilingual.layers], 1)
    rest = np.setdiff1d(np.flatnonzero(ordinary(bilingual) & (token_column(bilingual, "row") == 0)), word)
    np.testing.assert_allclose(paths.followed, places[word].mean(0), atol=1e-5)
    np.testing.assert_allclose(paths.others, places[rest], atol=1e-5)


@pytest.mark.parametrize("space", ["raw", "centred", "standardised"])
def test_a_typed_copy_of_a_row_lands_on_that_row_at_every_layer(bilingual, export, space):
    typed = export([SENTENCES[6]]).store
    own = ordinary(bilingual) & (token_column(bilingual, "row") == 6)
    focus = Focus(bilingual.store, 0, 2, typed=typed, space=space)
    for layer in map(str, bilingual.layers):
        tokens = typed_points(Map(bilingual.store, MapView(layer, space=space)), typed, focus)
        np.testing.assert_allclose(tokens.places, bilingual.layout(layer, space=space)[own], atol=1e-4)
        sentence = typed_points(Map(bilingual.store, MapView(layer, space=space, points="sentences")), typed, focus)
        np.testing.assert_allclose(sentence.places[0], bilingual.sentence_layout(layer, space=space)[6], atol=1e-3)
    nearest = focus.neighbours("3", 1).to_pylist()[0]
    assert (nearest["row"], nearest["position"], nearest["distance"]) == (6, 2, pytest.approx(0, abs=1e-5))
    assert Focus(bilingual.store, 0, typed=typed, space=space).neighbours("3", 1)["row"].to_pylist() == [6]


def test_under_tsne_a_typed_token_stands_on_its_nearest_and_the_note_says_so(bilingual, export):
    typed = export(["the far water"])
    drawn = Map(bilingual.store, MapView("1", "tsne"))
    points = typed_points(drawn, typed.store, Focus(bilingual.store, 0))
    nearest = cdist(typed.embeddings(1)[ordinary(typed)], bilingual.embeddings(1), "cosine").argmin(1)
    np.testing.assert_array_equal(points.places, bilingual.layout(1, "tsne")[nearest])
    assert "t-SNE has no place for a new point" in points.note and not points.picked.any()


def test_a_typed_run_that_does_not_fit_is_refused(bilingual, export):
    with pytest.raises(tb_export.RunError, match="all of its layers"):
        Focus(bilingual.store, 0, typed=export(["bank"], layers="1").store)
    with pytest.raises(tb_export.RunError, match="cannot be centred by language"):
        Focus(bilingual.store, 0, 1, typed=export(["bank"]).store, space="language-centred").neighbours("1", 3)
