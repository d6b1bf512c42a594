"""A known plant, skewed samples of its cases, and the log-loss that extra columns can and do save."""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import logsumexp

import causalkit as ck
from causalkit.adapters.cases import CaseBase, CaseEvidence

INFORMATIVE = ("normal", "levels", "mixed", "spread", "tied to symptoms", "duplicated", "with gaps", "weak")
USELESS = ("noise", "copies", "noisy copies", "functions of symptoms", "copies, symptoms with gaps")


class World:
    """One of five faults, six noisy symptoms, and extra columns of the given kind."""

    def __init__(self, kind, seed=0):
        self.kind, self.rng = kind, np.random.default_rng(seed)
        rng = self.rng
        self.faults = np.array(["none", "wear", "leak", "clog", "trip"])
        self.prior = np.array([0.35, 0.25, 0.2, 0.12, 0.08])
        self.skew = np.array([0.04, 0.06, 0.1, 0.25, 0.55])
        self.chance = np.where(rng.random((5, 6)) < 0.4, rng.uniform(0.6, 0.9, (5, 6)), 0.1)
        self.chance[0] = 0.1
        self.mean = rng.normal(0, 0.35 if kind == "weak" else 0.9, (5, 4))
        self.levels = rng.dirichlet(np.full(4, 0.7), (3, 5))
        self.sd = np.exp(rng.normal(0, 0.7, (5, 4)))
        self.symptoms = [f"s{at}" for at in range(6)]
        self.diagram = ck.Diagram()
        self.diagram.add_basic("fault", dict(zip(self.faults.tolist(), self.prior.tolist(), strict=True)))
        for (fault, at), chance in np.ndenumerate(self.chance):
            self.diagram.add_link(ck.Compare("fault", "=", str(self.faults[fault])), f"s{at}", float(chance))

    def draw(self, rows, shares):
        """Faults, symptoms, extra columns, and log P(extra | each fault, symptoms) up to a constant."""
        rng, kind = self.rng, self.kind
        fault = rng.choice(5, rows, p=shares)
        seen = rng.random((rows, 6)) < self.chance[fault]
        extra, logs = {}, np.zeros((rows, 5))
        if kind in INFORMATIVE and kind != "levels":
            for at in range(2 if kind == "mixed" else 4):
                mean = self.mean[:, at] * (kind != "spread") + np.zeros((rows, 1))
                mean += 2 * (seen[:, [at]] * 1.0 - seen[:, [at + 1]]) * (kind == "tied to symptoms")
                sd = self.sd[:, at] if kind == "spread" else np.ones(5)
                value = rng.normal(mean[np.arange(rows), fault], sd[fault])
                logs += stats.norm.logpdf(value[:, None], mean, sd)
                extra[f"x{at}"] = np.exp(value) if kind == "mixed" and at else value
                if kind == "duplicated":
                    extra[f"x{at} in other units"] = 1.8 * value + 32
        if kind in ("levels", "mixed"):
            for at, table in enumerate(self.levels):
                level = (rng.random((rows, 1)) > table[fault].cumsum(axis=1)[:, :-1]).sum(axis=1)
                extra[f"c{at}"] = np.array([*"abcd"])[level]
                logs += np.log(table[:, level].T)
        if kind in ("noise", "mixed"):
            extra |= {f"n{at}": rng.normal(size=rows) for at in range(6)}
            extra |= {f"m{at}": rng.choice([*"abcde"], rows) for at in range(4)}
        if "copies" in kind or kind == "mixed":
            for at in range(6):
                flipped = rng.random(rows) < (0.15 if kind == "noisy copies" else 0)
                blur = rng.normal(0, 0.4, rows) if kind == "noisy copies" else 0
                extra[f"copy{at}"] = seen[:, at] ^ flipped if at % 2 else seen[:, at] + blur
        if kind == "functions of symptoms":
            extra = {"any": seen.any(axis=1), "both": seen[:, 0] & seen[:, 1], "count": seen.sum(axis=1)}
        return fault, pd.DataFrame(seen, columns=self.symptoms), pd.DataFrame(extra), logs

    def cases(self, rows):
        fault, seen, extra, _ = self.draw(rows, self.skew)
        frame = pd.concat([seen, extra], axis=1)
        if "gaps" in self.kind:
            for name in extra if self.kind == "with gaps" else seen:
                frame[name] = frame[name].astype(object).mask(self.rng.random(rows) < 0.2)
        return CaseBase(frame.assign(fault=self.faults[fault]))

    def losses(self, cases, rows):
        """The log-loss on new cases: of the diagram alone, with past cases, and of the true model."""
        base = self.cases(cases)
        fault, seen, extra, true = self.draw(rows, self.prior)
        alone = np.log(self.prior) + seen.to_numpy() @ np.log(self.chance).T
        alone += ~seen.to_numpy() @ np.log1p(-self.chance).T
        found = np.zeros((rows, 5))
        for row, given in enumerate(zip(seen.to_dict("records"), extra.to_dict("records"), strict=True)):
            if likelihood := CaseEvidence(base, given[1])(self.diagram, given[0]).likelihood:
                found[row] = np.log(list(likelihood["fault"].values()))
        logs = [alone, alone + found, alone + true]
        return [float((logsumexp(one, axis=1) - one[np.arange(rows), fault]).mean()) for one in logs]
