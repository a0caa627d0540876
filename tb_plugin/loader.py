"""The entry point. An import error here would stop TensorBoard from starting, so it imports nothing of ours."""

import argparse
from pathlib import Path

from tensorboard.plugins import base_plugin


class TransformerLoader(base_plugin.TBLoader):  # type: ignore[misc]
    def define_flags(self, parser: argparse.ArgumentParser) -> None:
        group = parser.add_argument_group("Transformer plugin")
        group.add_argument(
            "--transformer_live",
            action="store_true",
            help="Let the tab run a run's model on typed text. The other --transformer flags need this one.",
        )
        group.add_argument(
            "--transformer_model",
            action="append",
            default=[],
            metavar="FOLDER",
            help="The folder of a model that runs were exported from. Repeat it for several.",
        )
        group.add_argument(
            "--transformer_tokenizer", metavar="NAME", help="The tokenizer, if the export was given one of its own."
        )
        group.add_argument(
            "--transformer_trust_remote_code",
            action="store_true",
            help="Run Python code that comes with the model of any run in the logdir.",
        )
        group.add_argument(
            "--transformer_allow_host",
            action="append",
            default=[],
            metavar="NAME",
            help="The host name of a proxy through which the tab may use the live model.",
        )

    def fix_flags(self, flags: argparse.Namespace) -> None:
        folders = [Path(folder).expanduser().resolve() for folder in flags.transformer_model]
        flags.transformer_model = list(map(str, folders))

    def load(self, context: base_plugin.TBContext) -> base_plugin.TBPlugin:
        from tb_plugin.plugin import TransformerPlugin

        return TransformerPlugin(context)
