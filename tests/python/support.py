"""Runs programs and the ranks of tests. As a program, it is such a rank."""

import importlib
import os
import signal
import subprocess
import sys
import warnings
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# What tests/python/run has set up.
WORK = ROOT / "target/python"
BIN = Path(sys.executable).parent
TORCH = WORK / "torch/bin/python"


def peer(name):
    return Path(os.environ["PINC_PEERS"]) / name


def corpus():
    files = sorted(Path(os.environ["PINC_CORPUS"]).glob("*.nc"))
    assert files
    return files


def run(*command, status=0, timeout=180, cwd=None, **env):
    """Gives all that the command prints."""
    env = {**os.environ, "PINC_TIMEOUT": "60", "GLOO_SOCKET_IFNAME": "lo", **env}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    words = [str(word) for word in command]
    env = {name: str(value) for name, value in env.items()}
    with subprocess.Popen(words, env=env, cwd=cwd, start_new_session=True, **pipes) as process:
        try:
            output, _ = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGTERM)
            raise AssertionError(f"it hangs:\n{process.communicate()[0]}") from None
    assert process.returncode == status, output
    return output


def pinc_run(ranks):
    return [BIN / "pinc", "run", "-n", ranks, "--", sys.executable]


def torchrun(ranks):
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    return [TORCH, "-m", "torch.distributed.run", *meeting, f"--nproc-per-node={ranks}"]


def launch(launcher, function, folder, **options):
    """Runs a function of a test module on each rank, in the folder."""
    names = function.__module__, function.__name__
    return run(*launcher, __file__, *names, cwd=folder, **options)


def on_ranks(count):
    """Makes a test of a function that each rank runs."""

    def decorate(function):
        def test(tmp_path):
            output = launch(pinc_run(count), function, tmp_path)
            assert output == "done\n" * count

        test.of_each_rank = function
        return test

    return decorate


if __name__ == "__main__":
    function = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])
    warnings.simplefilter("error")
    getattr(function, "of_each_rank", function)()
    os.write(1, b"done\n")
