"""Plots the history that `make demo` writes.

python plot.py target/demo/heat.nc heat.png
"""

import sys

import numpy as np
import pinc
from matplotlib.figure import Figure

source, picture = sys.argv[1:]
with pinc.Dataset(source) as ds:
    last = len(ds["step"]) - 1
    records = [0, last // 4, last // 2, last]
    steps, fields = ds["step"][records], ds["temp"][records]
    title, units = ds.title, ds["temp"].units

figure = Figure(figsize=(10, 2.4), layout="constrained")
panels = figure.subplots(1, len(records), sharey=True)
levels = np.linspace(fields.min(), fields.max(), 25)
for panel, step, field in zip(panels, steps, fields, strict=True):
    image = panel.contourf(field, levels, cmap="inferno")
    panel.set(title=f"step {step}", xlabel="x", aspect="equal")
panels[0].set_ylabel("y")
figure.colorbar(image, ax=panels, label=f"temperature ({units})", format="%.0f", shrink=0.8)
figure.suptitle(title)
figure.savefig(picture, dpi=100)
