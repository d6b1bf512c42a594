"""Work orders: python -m tests.benchmarks.orders DATA/plant

The folder has boiler.rules and work-orders.csv. What the orders teach is judged on fresh ones, from a plant
that was reconstructed from them: the model, two more links, and readings with the orders' means and noise.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier

import causalkit as ck
from causalkit.adapters.neural import NeuralExpert
from tests.learning.orders import draw_orders


def fresh_orders(model, alarms, count):
    plant = model.copy()
    plant.add_link("foaming", "LAL-1302", 0.7)
    plant.add_link("lube cooler fouled", "P101B vibration", 0.5)
    c = draw_orders(plant, count, columns=alarms, single=True)
    readings = {
        "PT-110": (62 - 11 * c["header pressure low"], 2),
        "LT-130": (50 - 26 * c["drum level low"] + 23 * c["drum level high"], 5),
        "stack temp": (170 + 20 * c["burner fouled"] - 22 * c["tube leak"], 6.5),
        "conductivity": (2500 + 1600 * c["high TDS"] - 900 * c["blowdown passing"], 300),
    }
    for pump in ("101A", "101B", "101C"):
        own = c.filter(like=f"P{pump} ").rename(columns=lambda name: name[6:])
        current = 180 - 25 * own["impeller worn"] + 22 * own["recirc passing"]
        readings[f"VT-{pump}"] = 2.4 + 6 * own.vibration, 0.9 + 0.45 * own.vibration
        readings[f"TT-{pump}"] = 60 + 22 * (own.bearing != "ok") + 15 * c["lube cooler fouled"], 5
        readings[f"IT-{pump}"] = current * ~own.tripped, 6
    rng = np.random.default_rng(0)
    return c[[*alarms, "fault"]].assign(**{name: rng.normal(*shape) for name, shape in readings.items()})


def main(folder):
    model, orders = ck.load(folder / "boiler.rules"), pd.read_csv(folder / "work-orders.csv", index_col="id")
    X, y = orders.drop(columns="fault"), orders.fault
    fresh = fresh_orders(model, [name for name in X if name in model.events], 3000)
    joined = NeuralExpert(random_state=0).fit(X, y).join(model)
    forest = RandomForestClassifier(random_state=0).fit(X, y).score(fresh[X.columns], fresh.fault)
    scores = [ck.evaluate(one, fresh).top(1) for one in (model, joined)]
    print("The model {:.1%}, joined {:.1%}, a random forest {:.1%}".format(*scores, forest))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
