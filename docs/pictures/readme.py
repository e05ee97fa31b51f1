"""Draws the README's picture from a real run on the example table. `python docs/pictures/readme.py`"""

from importlib.resources import files
from pathlib import Path

import pandas as pd
from matplotlib import pyplot

import backgraft

X = pd.read_csv(str(files("backgraft") / "examples" / "pendulum.csv"), comment="#")
y = X.pop("period (s)")
model = backgraft.SymbolicRegressor(random_state=0).fit(X, y)

pyplot.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "font.size": 9})
figure, (front, predictions, residuals) = pyplot.subplots(1, 3, figsize=(9, 3.1), layout="constrained")
figure.suptitle(rf"$\mathrm{{period}} = {model.formula_.to_latex(5)}$", fontsize=14, math_fontfamily="cm")
backgraft.plot_front(model, ax=front)
backgraft.plot_predictions(model, X, y, ax=predictions)
backgraft.plot_residuals(model, X, y, ax=residuals)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=130)
