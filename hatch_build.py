"""Bundle the editor's page into the package. Without Node.js the build succeeds, and lacks only that page."""

import shutil
import subprocess
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

STATIC = "src/b3seg/editor/static"


class BundleEditor(BuildHookInterface):
    def initialize(self, version, build_data):
        web = Path(self.root, "web")
        build_data["artifacts"].append(f"/{STATIC}")  # git ignores it
        if (npm := shutil.which("npm")) is None:
            self.app.display_warning("Node.js was not found, so the page of `b3seg edit` is not built.")
            return
        try:
            # A checkout that has its development tools keeps them.
            tools = [] if (web / "node_modules" / "typescript").exists() else ["--omit=dev"]
            subprocess.run([npm, "ci", "--ignore-scripts", "--no-audit", *tools], cwd=web, check=True)
            subprocess.run([npm, "run", "build"], cwd=web, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"The page of `b3seg edit` is not built: {error}")
