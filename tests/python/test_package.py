"""The wheel, as users install it, and the examples."""

import ctypes
import re
import shutil
import sys
import zipfile

import pinc
import pytest
from support import BIN, ROOT, WORK, launch, pinc_run, run, torchrun

EXAMPLES = ROOT / "python/examples"


def wheel():
    [path] = (WORK / "wheel").glob("*.whl")
    return path


def test_the_wheel_has_one_library():
    assert re.fullmatch(r"pinc-[\d.]+-py3-none-linux_\w+\.whl", wheel().name)
    with zipfile.ZipFile(wheel()) as archive:
        names = archive.namelist()
        binaries = [name for name in names if archive.read(name).startswith(b"\x7fELF")]
    assert sorted(name.rsplit("/")[-1] for name in binaries) == ["libpinc.so.0", "pinc"]
    assert {"pinc/py.typed", "pinc/include/pinc/data.h", "pinc/lib/libpinc.so"} <= set(names)


def call_the_client():
    client = ctypes.CDLL("./client.so")
    assert client.write_ranks(b"early.nc") == -1
    pinc.init_env()
    assert client.write_ranks(b"out.nc") == 0
    with pinc.Dataset("out.nc", parallel=True) as ds:
        assert ds["v"][:].tolist() == [10, 11, 12]
    pinc.finalize()


@pytest.mark.parametrize(
    "link", [["-lpinc"], [pinc.library_dir / "libpinc.so"]], ids=["-l", "path"]
)
def test_c_shares_the_job(tmp_path, link):
    paths = (
        [f"-I{pinc.include_dir}", f"-L{pinc.library_dir}"]
        if link == ["-lpinc"]
        else [f"-I{pinc.include_dir}"]
    )
    flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o", tmp_path / "client.so"]
    run("gcc", ROOT / "tests/python/client.c", *flags, *paths, *link)
    assert launch(pinc_run(3), call_the_client, tmp_path) == "done\n" * 3


def test_a_library_that_was_loaded_first_is_the_one(tmp_path):
    copy = shutil.copy(pinc.library_dir / "libpinc.so.0", tmp_path)
    program = f"import ctypes; ctypes.CDLL({copy!r}).pinc_commux_init_env(None)"
    assert run(*pinc_run(1), "-c", f"{program}; import pinc; print(pinc.size())") == "1\n"


def install_and_write(folder, what, **env):
    """Runs the manual's first example on 3 ranks."""
    run(sys.executable, "-m", "venv", "--without-pip", folder / "env")
    python = folder / "env/bin/python"
    run(BIN / "pip", "--python", python, "install", "--no-compile", what, timeout=1500, **env)
    example = re.search("```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    (folder / "hello.py").write_text(example[1])
    run(python.with_name("pinc"), "run", "-n", 3, "--", python, "hello.py", cwd=folder)
    with pinc.Dataset(folder / "hello.nc") as ds:
        assert ds["temp"][2, :, 0].tolist() == [300, 300, 301, 301, 302, 302]


def test_install_from_the_wheel(tmp_path):
    install_and_write(tmp_path, wheel())


def test_install_from_a_git_url(tmp_path):
    """Of the working tree, so that it tests what is not yet committed too."""
    git = ["git", f"--git-dir={tmp_path}/pinc.git", f"--work-tree={ROOT}"]
    run("git", "init", "--bare", tmp_path / "pinc.git")
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "--no-gpg-sign", "-m", "All")
    quick = {"OPT_LEVEL": 0, "LTO": "off", "CODEGEN_UNITS": 16}
    quick = {f"CARGO_PROFILE_RELEASE_{name}": value for name, value in quick.items()}
    url = f"git+file://{tmp_path}/pinc.git"
    install_and_write(tmp_path, url, CARGO_TARGET_DIR=WORK / "cargo", **quick)


def test_conda_the_oldest_python_and_numpy(tmp_path):
    files = ["indexing", "dataset", "ranks", "netcdf4"]
    tests = [ROOT / f"tests/python/test_{name}.py" for name in files]
    assert run(WORK / "oldest/bin/python", "-V").startswith("Python 3.10.")
    options = ["-q", "-k", "not corpus_", "-o", f"cache_dir={tmp_path}"]
    run(WORK / "oldest/bin/pytest", *options, *tests, timeout=600, PINC_SEEDS=30)


def test_conda_the_example_under_torchrun(tmp_path):
    output = run(*torchrun(2), EXAMPLES / "train.py", tmp_path / "field.nc")
    assert output.count("read 16 samples") == 2


def test_the_example_that_plots(ds, path, tmp_path):
    ds.createVariable("step", "i4", "t")[:] = range(5)
    temp = ds.createVariable("temp", "f8", ("t", "y", "x"))
    temp.units, ds.title, temp[:] = "K", "Heat", range(60)
    ds.close()
    run(sys.executable, EXAMPLES / "plot.py", path, tmp_path / "heat.png")
    assert (tmp_path / "heat.png").read_bytes().startswith(b"\x89PNG")
