"""Simulates the cooling plant's case table: `python -m tests.benchmarks.cooling_cases FILE.csv`.

The symptoms are drawn from the example's diagram, given the one fault. The other columns are invented here.
"""

import sys

import numpy as np
import pandas as pd

import causalkit as ck

SYMPTOMS = ["flow alarm", "temperature alarm", "vibration", "high current", "puddle", "low level"]
NOISES = ["none", "rattle", "hiss", "whine"]
# Cases; then the means of bearing temp (°C), strainer drop (kPa), top-up (litres a week); then the noises.
FAULTS = {
    "pump wear": (130, 74, 12, 2, [0.2, 0.1, 0.05, 0.65]),
    "strainer clogged": (90, 61, 27, 2, [0.3, 0.55, 0.1, 0.05]),
    "coolant leak": (45, 61, 12, 11, [0.3, 0.25, 0.4, 0.05]),
    "cooler fouled": (30, 64, 12, 2, [0.85, 0.05, 0.05, 0.05]),
    "power dip": (20, 55, 9, 2, [0.85, 0.05, 0.05, 0.05]),
    "valve = stuck open": (25, 62, 15, 2, [0.5, 0.05, 0.4, 0.05]),
    "valve = stuck shut": (20, 66, 5, 2, [0.3, 0.1, 0.5, 0.1]),
    "none": (40, 58, 12, 2, [0.85, 0.05, 0.05, 0.05]),
}


def simulated_cases():
    plant, rng, parts = ck.example("cooling-loop"), np.random.default_rng(0), []
    healthy = {label: False for label in FAULTS if label in plant.events} | {"valve": "ok"}
    for seed, (label, (count, bearing, drop, top_up, noises)) in enumerate(FAULTS.items()):
        name, _, state = label.partition(" = ")
        drawn = ck.simulate(
            plant, 20_000, seed, do=healthy | ({name: state or True} if name in healthy else {})
        )
        # A case is opened only when something was noticed.
        noticed = drawn.loc[drawn[SYMPTOMS].any(axis=1), SYMPTOMS].head(count)
        details = {
            "bearing temp": (rng.normal(bearing, 5, count) + 3 * noticed["temperature alarm"]).round(1),
            "strainer drop": rng.lognormal(np.log(drop), 0.3, count).round(1),
            "top-up": rng.gamma(3, top_up / 3, count).round(1),
            "noise": rng.choice(NOISES, count, p=noises),
            "shift": rng.choice(["early", "late", "night"], count),
        }
        parts.append(noticed.map({True: "yes", False: "no"}.get).assign(**details, fault=label))
    cases = pd.concat(parts, ignore_index=True).sample(frac=1, random_state=0)
    cases["top-up"] = cases["top-up"].mask(rng.random(len(cases)) < 0.05)
    cases.insert(0, "id", [f"sim-{number:03}" for number in range(1, len(cases) + 1)])
    return cases


if __name__ == "__main__":
    simulated_cases().to_csv(sys.argv[1], index=False, lineterminator="\n")
