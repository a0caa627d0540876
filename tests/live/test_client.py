"""The live model's process reports a slow call's progress, stops it when told to, and is not asked twice."""

import pytest

import tb_export
from tb_export.errors import NotApplicableError
from tb_export.live.client import ModelProcess, RemoteModel
from tb_export.live.messages import Permissions


def test_progress_stopping_and_remembering(tiny_lm, tmp_path):
    run = tb_export.export(tiny_lm("gpt2"), ["the z of"], tmp_path, checkpoint=False)
    process = ModelProcess(Permissions([str(tiny_lm("gpt2"))]))
    to_come = []

    def patch(goes_on):
        def watch(table):
            to_come.append(table["effect"].null_count)
            return goes_on

        return RemoteModel(process, run.store, watch=watch).patch_heads(None, contrast="the x of", row=0)

    try:
        with pytest.raises(NotApplicableError, match="stopped"):
            patch(goes_on=False)
        assert to_come == [8] and process.has_loaded(run.store)
        table = patch(goes_on=True)
        assert table.schema.metadata[b"changes"].decode() == "z→x"
        assert patch(goes_on=True).equals(table)
        assert to_come == [8, 8, 4, 0]
    finally:
        process._stop()
