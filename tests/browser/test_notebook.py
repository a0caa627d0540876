"""The example notebook, executed by a real kernel and then opened in real JupyterLab."""

import os
import shutil
import subprocess
import sys

import nbformat
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect

from tests.support.models import EXAMPLES
from tests.support.tensorboard import serving

# Without these, JupyterLab looks for news, updates and extensions on the internet.
OFFLINE = [
    "--LabApp.news_url=",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


class Recorder(NotebookClient):
    """Also keeps what a cell showed while it ran."""

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.updates = []

    def process_message(self, message, *place):
        if message["msg_type"] == "update_display_data":
            self.updates.append(message["content"]["data"].get("text/html", ""))
        return super().process_message(message, *place)


@pytest.fixture(scope="module")
def executed(tiny, tmp_path_factory):
    """Its folder, the client that ran it, and an environment in which Jupyter keeps its own files there."""
    folder = tmp_path_factory.mktemp("notebook")
    shutil.copy(EXAMPLES / "pairs.tsv", folder)
    own = {name: str(folder / ".jupyter") for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR")}
    text = (EXAMPLES / "notebook.ipynb").read_text("utf-8").replace("bert-base-uncased", tiny("bert").as_posix())
    notebook = nbformat.reads(text, 4)
    client = Recorder(notebook, timeout=600, startup_timeout=300)
    client.execute(cwd=folder, env=os.environ | own)
    nbformat.write(notebook, folder / "notebook.ipynb")
    return folder, client, os.environ | own


def test_the_example_shows_pages_a_summary_a_figure_and_a_bar_that_goes_away(executed):
    folder, client, _ = executed
    outputs = [output for cell in client.nb.cells for output in cell.get("outputs", [])]
    page, summary, figure, rows = [output.data for output in outputs if output.output_type == "execute_result"]
    assert page["text/html"].startswith("<iframe") and rows["text/html"].startswith("<iframe")
    assert "tiny-bert" in summary["text/html"] and "Rows       6" in summary["text/html"]
    assert "image/png" in figure and (folder / "page.html").is_file()
    assert any("<progress" in update and "Running the model" in update for update in client.updates)
    assert "<progress" not in str([output for output in outputs if output.output_type == "display_data"])


def test_two_saved_views_each_work_on_their_own_in_jupyterlab(executed, browser):
    folder, _, environment = executed
    shutil.rmtree(folder / "runs")
    trust = [sys.executable, "-c", "from nbformat.sign import main; main()", "notebook.ipynb"]
    subprocess.run(trust, cwd=folder, env=environment, check=True)
    command = [sys.executable, "-m", "jupyterlab", "--ip=127.0.0.1", "--port=0", "--no-browser", "--allow-root"]
    pattern = r"(http://127\.0\.0\.1:[1-9]\d*/lab\?token=\w+)\s"
    with serving([*command, *OFFLINE], pattern=pattern, cwd=folder, env=environment) as url:
        page = browser.new_page(viewport={"width": 1280, "height": 2800})
        page.goto(url.replace("/lab?", "/lab/tree/notebook.ipynb?"))
        first, second = (page.locator("iframe[sandbox]").nth(number).content_frame for number in range(2))
        titles = [frame.locator("[data-card=head] h2") for frame in (first, second)]
        expect(titles[0]).to_contain_text("Head 1-1", timeout=120_000)
        expect(titles[1]).to_have_text("Head 2-1, row 3", timeout=60_000)
        overview, head = (first.locator(f"[data-card={name}]").bounding_box() for name in ("overview", "head"))
        assert head["y"] == overview["y"]  # side by side, so that a click on a head shows its map
        address, cells = page.url, page.locator(".jp-Cell").count()

        first.get_by_role("combobox", name="Head", exact=True).select_option("3")
        expect(titles[0]).to_contain_text("Head 1-3")
        titles[1].click()
        page.keyboard.press("k")  # in JupyterLab, this key selects the cell above
        expect(titles[1]).to_have_text("Head 2-1, row 2")
        second.get_by_role("tab", name="Geometry").click()
        expect(second.locator("[data-card=map] canvas").first).to_be_visible()
        expect(titles[0]).to_contain_text("Head 1-3")
        assert (page.url, page.locator(".jp-Cell").count()) == (address, cells)
        page.close()
