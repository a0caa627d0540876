import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tb_export import cli
from tb_export.analysis.probing import logistic
from tb_export.errors import NotApplicableError


@pytest.mark.parametrize("penalty", [1, 0.01, 0.001])
def test_a_weak_penalty_still_reaches_the_optimum(penalty):
    random = np.random.default_rng(0)
    vectors = (random.normal(size=(500, 48)) * np.logspace(0, -3, 48) @ random.normal(size=(48, 48))).astype("f4")
    labels = random.integers(6, size=200)
    (result,) = logistic.fit_predict(vectors[:200].copy(), [labels], vectors[200:].copy(), 6, penalty)
    exact = LogisticRegression(C=1 / penalty, solver="newton-cholesky", tol=1e-12)
    fitted = make_pipeline(StandardScaler(), exact).fit(vectors[:200].astype(float), labels)
    np.testing.assert_allclose(np.exp(result), fitted.predict_proba(vectors[200:].astype(float)), atol=0.01)


def test_vectors_that_are_all_alike_give_the_labels_shares():
    (result,) = logistic.fit_predict(np.ones((9, 4), "f4"), [np.arange(9) % 3], np.ones((2, 4), "f4"), 3, 10)
    np.testing.assert_allclose(np.exp(result), 1 / 3, atol=1e-4)


def test_a_fit_that_runs_out_of_steps_has_no_scores(export, monkeypatch, capsys):
    monkeypatch.setattr(logistic, "_MOST_STEPS", 1)
    run = export(layers="lookup,1")
    for line in run.probe("lang").to_pylist():
        assert {line[name] for name in ("accuracy", "f1", "f1_low", "selectivity", "lookup_f1")} == {None}
        assert line["note"] == "the fit did not converge, which a larger --penalty cures"
    probe = run.probe_details("lang")
    for details in (probe.labels, probe.confusion, probe.errors):
        with pytest.raises(NotApplicableError, match=r"did not converge at layer 1.*`penalty`"):
            details(1)
    assert cli.run(["probe", str(run.path), "--target", "lang"]) == 2
    assert "did not converge" in capsys.readouterr().err
