"""TensorBoard starts without our libraries, and no route loads a model's."""

import subprocess
import sys
import urllib.parse

import tb_export
from tests.support.routes import ask_until_answered, every_route

pytest_plugins = ["tests.plugin.complete", "tests.plugin.live_server"]

SERVER = """
import sys
sys.modules["tensorflow"] = None
from tensorboard import program
board = program.TensorBoard()
scan_first = {"load_fast": "false", "reload_interval": 0, "reload_task": "blocking"}
board.configure(logdir=sys.argv[1], host="127.0.0.1", port=0, **scan_first)
print(board.launch())
print(*sorted({"tb_plugin", "tb_export", "pyarrow"} & set(sys.modules)), flush=True)
for _ in sys.stdin:
    print(*sorted({"tb_export", "torch", "transformers", "matplotlib"} & set(sys.modules)), flush=True)
"""
# A route reads those that it needs. A new route that needs others fails the test until they are added.
PARAMETERS = {
    **{"run": "series/step-000001", "against": "series/step-000000", "result": "ablation", "ablation": "shuffle-words"},
    **{"row": 0, "token": 1, "layer": 2, "head": 2, "page": 0, "size": 20, "k": 5, "least": 1, "index": "[5,6]"},
    **{"column": "upos", "target": "upos", "relation": "obj", "direction": "dependent_to_head"},
    **{"view": '{"layer":"2"}', "selection": '{"search":"bank"}'},
}
OWN_PARAMETERS = {
    "figures/figure": {"table": "attention", "format": "pdf", "options": "{}"},
    "geometry/typed": {"typed": "series/step-000000"},
    "probes/segmented": {"run": "unspaced", "target": "segmentation"},
    "surprisal/tokens": {"run": "causal"},
    "surprisal/rows": {"run": "causal"},
    "predictions/spans": {"run": "tagger"},
    "predictions/answers": {"run": "questions"},
    "predictions/answer_scores": {"run": "questions"},
}


def test_no_route_loads_torch_or_transformers(complete):
    word = tb_export.open_run(complete / PARAMETERS["run"]).words()["token_id"][0].as_py()
    routes = every_route(live=False)
    assert {"shell/runs", "geometry/save"} <= set(routes)
    command = [sys.executable, "-c", SERVER, str(complete)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        url = server.stdout.readline().strip()
        assert server.stdout.readline() == "tb_plugin\n"
        drawing = ["figures/figure"]
        others = [route for route in routes if route not in drawing]
        for some, loaded in ((others, "tb_export\n"), (drawing, "matplotlib tb_export\n")):
            for route in some:
                parameters = urllib.parse.urlencode(PARAMETERS | {"word": word} | OWN_PARAMETERS.get(route, {}))
                ask_until_answered(f"{url}data/plugin/transformer/api/{route}?{parameters}")
            print(file=server.stdin, flush=True)
            assert server.stdout.readline() == loaded


def test_the_live_model_loads_them_only_in_its_own_process(live):
    typed = live.submit("bert", live.run("bert").rows["text"][0].as_py(), original=0)
    parameters = {"run": typed, "row": 0, "layer": 1, "head": 1, "position": 1, "token_id": 9, "text": "a"}
    parameters["mask"] = "[1]"
    for route in sorted(set(every_route()) - set(every_route(live=False))):
        live.ask(route, **parameters)
    live.ask("live/maps", run="no-maps", row=1)

    def libraries(process):
        return {name for name in ("torch", "tokenizers") for file in process.memory_maps() if f"/{name}/" in file.path}

    assert libraries(live.child) == {"torch", "tokenizers"}
    assert libraries(live.process) == set()
