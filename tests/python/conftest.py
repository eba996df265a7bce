import os

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.configuration import set_hypothesis_home_dir
from support import WORK

set_hypothesis_home_dir(WORK / "hypothesis")
settings.register_profile(
    "seeded",
    max_examples=int(os.environ.get("PINC_SEEDS", "200")),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file.nc"


@pytest.fixture
def ds(path):
    """With the variables `v(t, x)`, `m(y, x)` and `text(y, x)`."""
    import pinc

    with pinc.Dataset(path, "w") as ds:
        for name, size in [("t", None), ("y", 3), ("x", 4)]:
            ds.createDimension(name, size)
        ds.createVariable("v", "f4", ("t", "x"))
        ds.createVariable("m", "i2", ("y", "x"))
        ds.createVariable("text", "S1", ("y", "x"))
        yield ds
