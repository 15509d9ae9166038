"""The build hook of `make wheel`, which adds the kernels' machine code and the report's script.

The wheel stays installable on every platform, since kernels compile where that code cannot run.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PrebuildHook(BuildHookInterface):
    def initialize(self, version, build_data):
        sys.path.insert(0, str(Path(self.root, "src")))
        from scoresweep.core import cache
        from scoresweep.kernels import prebuild
        from scoresweep.report.charts import vega

        self._folder = TemporaryDirectory()
        prebuild.build(Path(self._folder.name))
        vega.prebuild(Path(self._folder.name))
        build_data["force_include"][self._folder.name] = f"scoresweep/{cache.SHIPPED.name}"

    def finalize(self, version, build_data, artifact_path):
        self._folder.cleanup()
