import numpy as np

from tb_export.analysis.geometry.overlays import token_colours, translation_arrows
from tests.support.models import ENGLISH


def test_numbers_are_a_gradient_unless_they_are_few_or_name_things(export):
    rows = [{"text": ENGLISH[n % 5], "score": n / 2, "stars": 2 - n % 3} for n in range(14)]
    store = export(rows, layers="1").store
    np.testing.assert_array_equal(token_colours(store, "score")["numbers"], store.token_rows / 2)
    assert token_colours(store, "stars")["names"] == ["2", "1", "0"]
    by_row = token_colours(store, "row")
    assert (by_row["count"], len(by_row["names"])) == (14, 12)
    assert by_row["names"][0] == str(np.bincount(store.token_rows).argmax())


def test_arrows_join_the_centres_of_the_shown_translations(export):
    rows = [{"text": ENGLISH[n], "sentence_id": n // 2, "lang": ("en", "de")[n % 2]} for n in range(6)]
    run = export(rows, layers="1")
    store, places = run.store, run.layout(1)
    arrows = translation_arrows(store, places, store.token_rows != 5)
    centres = [places[store.ordinary & (store.token_rows == row)].mean(0) for row in range(4)]
    assert (arrows["source"], arrows["total"]) == ("en", 2)
    np.testing.assert_allclose(arrows["ends"], np.reshape(centres, (2, 2, 2)), atol=1e-6)
