"""The wheel, as users install it, and the examples."""

import ctypes
import os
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
    "link",
    [[f"-L{pinc.library_dir}", "-lpinc"], [pinc.library_dir / "libpinc.so"]],
    ids=["-l", "path"],
)
def test_c_shares_the_job(tmp_path, link):
    flags = ["-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", "-o", tmp_path / "client.so"]
    run("gcc", ROOT / "tests/python/client.c", *flags, f"-I{pinc.include_dir}", *link)
    assert launch(pinc_run(3), call_the_client, tmp_path) == "done\n" * 3


def test_a_library_that_was_loaded_first_is_the_one(tmp_path):
    copy = shutil.copy(pinc.library_dir / "libpinc.so.0", tmp_path)
    program = f"import ctypes; ctypes.CDLL({copy!r}).pinc_commux_init_env(None)"
    assert run(*pinc_run(1), "-c", f"{program}; import pinc; print(pinc.size())") == "1\n"


def test_a_library_on_the_search_path_is_not_loaded(tmp_path, monkeypatch):
    copy = shutil.copy(pinc.library_dir / "libpinc.so.0", tmp_path)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path), prepend=":")
    maps = run(*pinc_run(1), "-c", "import pinc; print(open('/proc/self/maps').read())")
    assert str(pinc.library_dir / "libpinc.so.0") in maps and str(copy) not in maps


def examples(language):
    manual = (ROOT / "docs/python.md").read_text()
    return re.findall(f"```{language}\n(.*?)```", manual, re.DOTALL)


def test_the_manual(tmp_path):
    *on_ranks, with_xarray = examples("python")
    run(*pinc_run(3), "-W", "error", "-c", "".join(on_ranks), cwd=tmp_path)
    with pinc.Dataset(tmp_path / "wind.nc") as ds:
        assert ds["u"][2].tolist() == [2, 3, 4] * 4 and ds["time"][:].tolist() == [0, 60, 120]
    assert run(sys.executable, "-W", "error", "-c", with_xarray, cwd=tmp_path) == "291.0\n"

    shutil.copy(ROOT / "tests/python/client.c", tmp_path / "model.c")
    run("sh", "-ec", examples("sh")[-1], cwd=tmp_path, PATH=f"{BIN}:{os.environ['PATH']}")
    run(sys.executable, "-c", "import ctypes; ctypes.CDLL('./model.so').write_ranks", cwd=tmp_path)


def install_and_write(folder, what, **env):
    """Runs the manual's first example on 3 ranks."""
    run(sys.executable, "-m", "venv", "--without-pip", folder / "env")
    python = folder / "env/bin/python"
    run(BIN / "pip", "--python", python, "install", "--no-compile", what, timeout=900, **env)
    (folder / "hello.py").write_text(examples("python")[0])
    run(python.with_name("pinc"), "run", "-n", 3, "--", python, "hello.py", cwd=folder)
    with pinc.Dataset(folder / "hello.nc") as ds:
        assert ds["temp"][2, :, 0].tolist() == [300, 300, 301, 301, 302, 302]


def test_install_from_the_wheel(tmp_path):
    install_and_write(tmp_path, wheel())


# A release build takes minutes. This checks the clone's workspace, and gives the debug build.
QUICK_CARGO = """#!/bin/sh -e
"$REAL_CARGO" metadata --locked --no-deps --format-version 1 > /dev/null
for word; do shift; [ "$word" = --release ] || set -- "$@" "$word"; done
cd "$CHECKOUT"
exec "$REAL_CARGO" "$@" --workspace --all-features
"""


def test_install_from_a_git_url(tmp_path):
    """Of the working tree, so that it tests what is not yet committed too."""
    git = ["git", f"--git-dir={tmp_path}/pinc.git", f"--work-tree={ROOT}"]
    run("git", "init", "--bare", tmp_path / "pinc.git")
    run(*git, "add", "--all", cwd=ROOT)
    run(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "--no-gpg-sign", "-m", "All")
    (tmp_path / "cargo").write_text(QUICK_CARGO)
    (tmp_path / "cargo").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "REAL_CARGO": shutil.which("cargo")}
    install_and_write(tmp_path, f"git+file://{tmp_path}/pinc.git", CHECKOUT=ROOT, **env)


def test_conda_the_oldest_python_and_numpy(tmp_path):
    files = ["indexing", "dataset", "ranks", "values"]
    tests = [ROOT / f"tests/python/test_{name}.py" for name in files]
    assert run(WORK / "oldest/bin/python", "-V").startswith("Python 3.10.")
    options = ["-q", "-o", f"cache_dir={tmp_path}", f"--basetemp={tmp_path}/inner"]
    run(WORK / "oldest/bin/pytest", *options, *tests, timeout=600, PINC_SEEDS=30)


def test_conda_the_example_under_torchrun(tmp_path):
    output = run(*torchrun(2), EXAMPLES / "train.py", tmp_path / "field.nc")
    assert output.count("read 16 samples") == 2


def test_conda_a_checkpoint_is_read_on_other_ranks(tmp_path):
    path = tmp_path / "model.nc"
    run(*torchrun(3), EXAMPLES / "checkpoint.py", "save", path)
    assert run(*torchrun(2), EXAMPLES / "checkpoint.py", "load", path).count("all right") == 2


def test_the_example_with_dask(tmp_path):
    assert "24 months" in run(sys.executable, EXAMPLES / "pipeline.py", tmp_path)
    with pinc.Dataset(tmp_path / "anomaly.nc") as ds:
        assert ds["temp"].filters()["zlib"] and abs(ds["temp"][:].mean()) < 0.01


def test_c_writes_to_the_same_file(tmp_path, ds):
    flags = ["-shared", "-fPIC", f"-I{pinc.include_dir}", pinc.library_dir / "libpinc.so"]
    run("gcc", ROOT / "tests/python/client.c", *flags, "-o", tmp_path / "client.so")
    assert ctypes.CDLL(tmp_path / "client.so").write_record(ds.ncid, b"v", 1) == 0
    assert ds["v"][:].tolist() == [[None] * 4, [1, 2, 3, 4]]


def test_it_needs_no_executable_memory(tmp_path):
    """The call forbids memory that is both writable and executable, from Linux 6.3 on."""
    forbid = "import ctypes; assert ctypes.CDLL(None).prctl(65, 1, 0, 0, 0) == 0"
    write = "import pinc; pinc.Dataset('a.nc', 'w', parallel=True).close()"
    run(*pinc_run(2), "-c", f"{forbid}; {write}", cwd=tmp_path)


def test_the_example_that_plots(ds, path, tmp_path):
    ds.createVariable("step", "i4", "t")[:] = range(5)
    temp = ds.createVariable("temp", "f8", ("t", "y", "x"))
    temp.units, ds.title, temp[:] = "K", "Heat", range(60)
    ds.close()
    run(sys.executable, EXAMPLES / "plot.py", path, tmp_path / "heat.png")
    assert (tmp_path / "heat.png").read_bytes().startswith(b"\x89PNG")
