"""Builds libpinc and the `pinc` command with cargo, and puts them and the headers in the wheel."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

import cffi
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def cargo(root: Path) -> dict[str, Path]:
    """Gives the files that were built, by their names."""
    if prebuilt := os.environ.get("PINC_PREBUILT"):
        return {name: Path(prebuilt, name).resolve() for name in ["libpinc.so", "pinc"]}
    if not shutil.which("cargo"):
        raise RuntimeError("building pinc needs Rust 1.89 or later, but there is no `cargo`")
    command = ["cargo", "build", "--locked", "-p", "pinc-cli", "-p", "pinc-ffi"]
    command += ["--release", "--message-format=json-render-diagnostics"]
    lines = subprocess.check_output(command, cwd=root, text=True).splitlines()
    paths = (Path(name) for line in lines for name in json.loads(line).get("filenames", []))
    return {path.name: path for path in paths}


def lay_out(root: Path, library: Path, package: Path) -> None:
    """Adds all that is not in the repository to the folder `package`."""
    shutil.copytree(root / "include", package / "include", dirs_exist_ok=True)
    # A wheel holds no links, and a second copy would load as a second runtime.
    shutil.rmtree(package / "lib", ignore_errors=True)
    (package / "lib").mkdir()
    shutil.copy(library, package / "lib/libpinc.so.0")
    (package / "lib/libpinc.so").write_text("INPUT(libpinc.so.0)\n")

    ffi = cffi.FFI()
    generate = [sys.executable, "-B", str(root / "api/generate"), "cffi"]
    ffi.cdef(subprocess.check_output(generate, text=True))
    ffi.set_source("pinc._ffi", None)
    ffi.emit_python_code(str(package / "_ffi.py"))


class Hook(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root, self.stage = Path(self.root), tempfile.TemporaryDirectory()
        built = cargo(root)
        if version == "editable":
            lay_out(root, built["libpinc.so"], root / "python/pinc")
        else:
            lay_out(root, built["libpinc.so"], Path(self.stage.name))
            build_data["force_include"][self.stage.name] = "pinc"
        build_data["shared_scripts"][str(built["pinc"])] = "pinc"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.stage.cleanup()
