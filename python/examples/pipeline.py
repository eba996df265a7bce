"""Workers of dask.distributed compute monthly anomalies, and write them compressed.

python pipeline.py FOLDER
"""

import sys
from pathlib import Path

import dask.array
import distributed
import numpy as np
import pinc
import xarray


def observations() -> xarray.Dataset:
    """Stands for an archive: two years of daily fields."""
    days = np.arange("2001-01-01", "2003-01-01", dtype="datetime64[D]").astype("datetime64[ns]")
    random = dask.array.random.default_rng(0)  # type: ignore[no-untyped-call]
    noise = random.normal(size=(len(days), 45, 90), chunks=(73, -1, -1))
    season = 10 * np.sin(2 * np.pi * np.arange(len(days)) / 365)[:, None, None]
    temp = xarray.Variable(("time", "lat", "lon"), 280 + season + noise, {"units": "K"})
    return xarray.Dataset({"temp": temp}, {"time": days})


def main(folder: Path) -> None:
    pinc.to_netcdf(observations(), folder / "daily.nc", format="NETCDF3_64BIT_DATA")
    with xarray.open_dataset(folder / "daily.nc", engine="pinc", chunks={"time": 146}) as daily:
        monthly = daily.resample(time="MS").mean()
        anomaly = (monthly - monthly.mean("time")).chunk(time=6)
        encoding = {"temp": {"dtype": "f4", "zlib": True, "complevel": 1, "significant_digits": 3}}
        pinc.to_netcdf(anomaly, folder / "anomaly.nc", encoding=encoding, unlimited_dims="time")
    print(f"{anomaly.sizes['time']} months are in {folder / 'anomaly.nc'}")


if __name__ == "__main__":
    with distributed.Client(n_workers=2, host="127.0.0.1", dashboard_address=None):  # type: ignore[no-untyped-call]
        main(Path(sys.argv[1]))
