"""Simulates the boiler's journal and past cases: `python -m tests.benchmarks.boiler_records FOLDER`."""

import sys
from pathlib import Path

import pandas as pd

import causalkit as ck

PUMPS = [f"P{pump} {alarm} alarm" for pump in (1, 2, 3) for alarm in ("trip", "strainer")]
ALARMS = [*PUMPS, "FAL-21", "LS1 low", "LS2 low", "LS3 low", "BAL-31", "burner trip"]


def journal(plant):
    """Twelve missions that had four alarms or more, put one after another."""
    rows = ck.simulate(plant, 1000, seed=0, journal=ALARMS)
    rows = rows.groupby("mission").filter(lambda own: own["tag"].nunique() >= 4)
    rows["mission"] = rows["mission"].factorize()[0]
    rows = rows[rows["mission"] < 12]
    rows["time"] += (rows["mission"] + 1) * 3e6 - rows.groupby("mission")["time"].transform(
        "min"
    ) // 1e5 * 1e5
    time = (pd.Timestamp("2024-01-01") + pd.to_timedelta(rows["time"], unit="s")).dt.floor("s")
    return pd.DataFrame(
        {"Time": time, "Tag": rows["tag"], "Event": rows["event"].map({"raise": "ALM", "return": "RTN"})}
    )


def cases(plant, count=120):
    """Months with an alarm and just one fault."""
    rows, found = ck.simulate(plant, 3000, seed=0), []
    for _, row in rows[rows[ALARMS].any(axis=1)].iterrows():
        states = (
            (event, event.values.index(row[event.name])) for event in map(plant.event, plant.snapshot.faults)
        )
        faults = [event.label(state) for event, state in states if state != event.normal]
        if len(faults) == 1 and "[" not in faults[0]:
            seen = {name: "yes" if row[name] else "no" for name in ALARMS}
            found.append({"id": f"sim-{len(found) + 1:03}", **seen, "fault": faults[0]})
    return pd.DataFrame(found[:count])


if __name__ == "__main__":
    boiler = ck.example("boiler")
    journal(boiler).to_csv(Path(sys.argv[1], "boiler-journal.csv"), index=False)
    cases(boiler).to_csv(Path(sys.argv[1], "boiler-cases.csv"), index=False)
