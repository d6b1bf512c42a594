import numpy as np
import pandas as pd
import pytest

from causalkit.adapters.neural.columns import describe, read
from causalkit.adapters.neural.examples import Packed, Rows


def test_merging_equal_rows_keeps_the_weight_of_each_pattern():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((5000, 2)) < 0.3, columns=["a", "b"])
    labels, weight, columns = rng.integers(2, size=5000), rng.choice([0.4, 1.0], 5000), describe(frame)
    packed = Packed.of(columns, Rows(read(columns, frame), labels, weight), ["a", "b"])
    assert packed.density > 1.5
    a, b = packed.bits.T
    for bits, holds in (a & b, frame.a & frame.b), (~a & b, ~frame.a & frame.b), (~b, ~frame.b):
        found = np.bincount(packed.label, packed.weight * np.bitwise_count(bits & packed.used))
        assert found == pytest.approx(np.bincount(labels, weight * holds))
