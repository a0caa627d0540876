"""The command line: arguments, progress and exit statuses."""

import difflib
import io
import os
import sys

from cyclopts import App, CycloptsError, Parameter

from tb_export import errors
from tb_export.cli.ablate import ablate
from tb_export.cli.compare import compare
from tb_export.cli.export import export
from tb_export.cli.neighbours import neighbours
from tb_export.cli.probe import probe
from tb_export.cli.report import report
from tb_export.cli.serve import serve
from tb_export.cli.share import share
from tb_export.cli.terminal import print_messages
from tb_export.errors import ExportError

app = App(
    name="tb-export",
    help="Export a transformer's token vectors and attention to TensorBoard.",
    usage="tb-export --model MODEL [OPTIONS] CORPUS...",
    help_format="plaintext",
    default_parameter=Parameter(negative_iterable=()),
    suppress_keyboard_interrupt=False,
    result_action="return_value",
)
app.default(export)
app.command(serve, usage="tb-export serve [LOGDIR] [OPTIONS]")
app.command(report, usage="tb-export report RUN [OPTIONS]")
app.command(share, usage="tb-export share RUN --output FILE [OPTIONS]")
app.command(neighbours, usage="tb-export neighbours RUN TOKEN [OPTIONS]")
app.command(compare, usage="tb-export compare RUN RUN [OPTIONS]")
app.command(probe, usage="tb-export probe RUN --target COLUMN [OPTIONS]")
app.command(ablate, usage="tb-export ablate --model MODEL [OPTIONS] CORPUS...")


def _usage_problem(arguments: list[str], error: CycloptsError) -> str:
    """The export has no command word, so a mistyped command would be taken for its corpus."""
    first, commands = arguments[0], [name for name in app if not name.startswith("-")]
    if first in commands:
        return f"{error} See tb-export {first} --help."
    if first.isalpha():  # a word, and not a file with an extension
        if first == "export":
            return f"An export needs no command. Write {app.usage}"
        if close := difflib.get_close_matches(first, commands, n=1, cutoff=0.75):
            return f"There is no command {first}. Did you mean tb-export {close[0]}?"
    return f"{error} See tb-export --help."


def run(arguments: list[str]) -> int:
    """The exit status: 0 when done, 2 for anything that the user can fix. Other failures are bugs, and raise."""
    errors.show_flags = True
    try:
        app(arguments or ["--help"], exit_on_error=False, print_error=False)
    except CycloptsError as error:
        print_messages(f"tb-export: {_usage_problem(arguments, error)}")
        return 2
    except ExportError as error:
        print_messages(f"tb-export: {error}")
        return 2
    except KeyboardInterrupt:
        print_messages("tb-export: interrupted. The same command resumes an export from its finished shards.")
        return 130
    finally:
        errors.show_flags = False
    return 0


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # tokens of any script, in any locale
    try:
        status = run(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # piped into head
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    sys.exit(status)
