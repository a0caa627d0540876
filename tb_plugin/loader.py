"""The entry point. An import error here would stop TensorBoard from starting, so it imports nothing of ours."""

from tensorboard.plugins import base_plugin


class TransformerLoader(base_plugin.TBLoader):  # type: ignore[misc]
    def load(self, context: base_plugin.TBContext) -> base_plugin.TBPlugin:
        from tb_plugin.plugin import TransformerPlugin

        return TransformerPlugin(context)
