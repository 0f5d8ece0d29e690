"""The largest cases. Run one at a time, so that the peak memory is its own (Linux).

streaming  10,000,000 x 50 through fit_chunks
wide       200 x 2,000 and 200 x 20,000, with 10 factors
advi       1,000,000 x 20 with 40% of cells missing and 5 factors, by ADVI
gibbs      the same by Gibbs sampling
items      30,000 and 300,000 x 40 five-level items, with 4 factors
compile    a first default fit, with an empty cache
"""

import argparse
import os
import resource
import tempfile
import time
from functools import partial

import numpy as np

import bayesfa as bf
from benchmarks.measure import duration, timed


def show(name, fit):
    model, seconds = timed(fit)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{name}: {duration(seconds)}, peak {megabytes:,.0f} MB. {model.diagnostics_.message}", flush=True)
    return model


def rehearsed(model, data):
    """Load the compiled code, and return the real fit."""
    bf.FactorAnalysis(**model.get_params()).fit(data[:2000, :30])
    return partial(model.fit, data)


def streaming():
    rng, making = np.random.default_rng(0), []
    loadings = rng.normal(size=(5, 50))

    def chunks(count):
        for _ in range(count):
            start = time.perf_counter()
            chunk = rng.normal(size=(100_000, 5)) @ loadings + rng.normal(size=(100_000, 50))
            making.append(time.perf_counter() - start)
            yield chunk

    model = bf.FactorAnalysis(5, random_state=0).fit_chunks(chunks(1))
    show("10,000,000 x 50", partial(model.fit_chunks, chunks(100)))
    print(f"of which {duration(sum(making[1:]))} went on simulating the rows")


def wide():
    for columns in (2000, 20_000):
        data = bf.datasets.make_factor_data(200, columns, 10, sparsity=0.7, random_state=0).data
        show(f"200 x {columns:,}", rehearsed(bf.FactorAnalysis(10, random_state=0), data))


def incomplete(method):
    truth = bf.datasets.make_factor_data(1_000_000, 20, 5, missing=0.4, random_state=0)
    model = show(method, rehearsed(bf.FactorAnalysis(5, method=method, random_state=0), truth.data))
    both = np.array(
        [model.get_covariance(), truth.loadings @ truth.loadings.T + np.diag(truth.noise_variance)]
    )
    sds = np.sqrt(np.einsum("cjj->cj", both))
    print(
        f"largest error in a correlation: {np.ptp(both / sds[:, :, None] / sds[:, None], axis=0).max():.4f}"
    )


def items():
    rng, loadings = np.random.default_rng(0), np.kron(np.eye(4), np.linspace(0.6, 1.3, 10))
    for rows in (30_000, 300_000):
        blocks = (
            rng.normal(size=(1000, 4)) @ loadings + rng.normal(size=(1000, 40)) for _ in range(rows // 1000)
        )
        data = np.concatenate(
            [np.digitize(block, [-1.5, -0.4, 0.5, 1.4]).astype(np.int8) for block in blocks]
        )
        show(f"{rows:,} x 40", rehearsed(bf.FactorAnalysis(4, random_state=0), data))


def first_run():
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        data = bf.datasets.make_sparse_study(200, random_state=0).data
        for name in ("first fit", "second fit"):
            show(name, lambda: bf.FactorAnalysis(random_state=0).fit(data))


if __name__ == "__main__":
    cases = {"streaming": streaming, "wide": wide, "items": items, "compile": first_run}
    cases |= {method: partial(incomplete, method) for method in ("advi", "gibbs")}
    parser = argparse.ArgumentParser(
        "python -m benchmarks.scale", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("case", choices=cases)
    cases[parser.parse_args().case]()
