"""The recipe in docs/command-line.md for logs that outgrow a machine."""

import dask.dataframe as dd
import pandas as pd
from distributed import Client, LocalCluster

import causalkit as ck


def test_an_engine_travels_to_the_workers_of_a_cluster(tmp_path):
    plant, columns = ck.example("cooling-loop"), ["flow alarm", "vibration", "valve"]
    cases = ck.simulate(plant, 3000, seed=1)[columns].astype(str)
    cases.iloc[::7, 1] = None
    cases.to_csv(tmp_path / "log.csv", index=False)
    engine = ck.compile(plant, observed=columns, targets=["pump wear", "ambient"])
    expected = engine.query_many(cases)

    log = dd.read_csv(tmp_path / "log.csv", dtype=str, keep_default_na=False, blocksize=10_000)
    answers = log.map_partitions(engine.query_many, meta=engine.query_many(log.head(0)))
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(tmp_path)}
    with LocalCluster(n_workers=1, threads_per_worker=2, processes=True, **local) as cluster, Client(cluster):
        found = answers.compute()
    assert log.npartitions > 2
    pd.testing.assert_frame_equal(found.reset_index(drop=True), expected.reset_index(drop=True))
