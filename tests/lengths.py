"""A protocol outside the package that takes embeddings or a model, splits into parts, and writes a file."""

from __future__ import annotations

import numpy as np

from fastfaceeval.extend import (
    Metric,
    PathLike,
    Rates,
    Sharded,
    WithSource,
    Work,
    atomic_output,
    function_of,
    measure_means,
    option,
    share,
)

QUANTILE = Metric("length_at_{share:g}", "Length at the share {share}", unit="number")


class Lengths(WithSource, Sharded, name="lengths"):
    """The lengths of a set's embeddings."""

    share: Rates = option("Report these quantiles.", default=(0.5,))
    scale: float = option("Multiply each length by this.", default=1.0)
    save_mean: PathLike | None = option("Write the mean to this file.", default=None, role="output")

    metrics = (Metric("mean_length", "Mean length", unit="number", better="higher", headline=True), QUANTILE)

    def prepare(self, run):
        rows = self.rows(run).vectors
        run.note("Lengths are of the summed views.")

        def compute(index, total):
            return {"lengths": self.scale * np.linalg.norm(rows[slice(*share(len(rows), index, total))], axis=1)}

        return Work(compute, trials=len(rows))

    @classmethod
    def finish(cls, run, parts):
        lengths = np.concatenate([part["lengths"] for part in parts])
        for rate in run.settings["share"]:
            run.metrics[QUANTILE.named(share=rate)] = float(np.quantile(lengths, rate))
        measure_means(run, np.arange(len(lengths)), {"mean_length": lengths})

    def save(self, result):
        with atomic_output(self.save_mean) as file:
            file.write(str(result.metrics["mean_length"]).encode())


evaluate_lengths = function_of(Lengths, "evaluate_lengths")
