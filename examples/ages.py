"""A protocol outside the package. Run it with `fastfaceeval --plugin ages.py ages estimates.csv`."""

import numpy as np

from fastfaceeval import InputError
from fastfaceeval.extend import Metric, PathLike, Plot, Protocol, Run, function_of, measure_means, option, read_sheet


class Ages(Protocol, name="ages"):
    """The error of estimated ages."""

    estimates: PathLike = option(
        "A table of subject, age and estimate.", role="input", kw_only=False, flags=["estimates"]
    )
    tolerance: float = option("The error, in years, that an estimate may have.", default=5.0)

    column_roles = ("subject", "age", "estimate")
    metrics = (
        Metric("mae", "Mean absolute error in years", unit="number", better="lower", headline=True, digits=".2f"),
        Metric(
            "within_tolerance", "Estimates within the tolerance", better="higher", headline=True, trials=("images",)
        ),
    )
    plots = (Plot("cumulative_score", "The share of estimates within each error", x="years", y="share"),)

    def measure(self, run: Run) -> None:
        sheet = read_sheet(run.input("estimates"), most_megabytes=100, titles=self.column_roles)
        chooser = sheet.chooser(*self.column_roles)
        subject, age, estimate = (chooser.require(role, chooser.with_title([role])) for role in self.column_roles)
        subjects = sheet.filled_cells(subject, "a subject")
        ages, estimates = sheet.numbers([age, estimate]).T
        if len(ages) == 0 or not (np.isfinite(estimates) & (ages >= 0) & (ages < 130)).all():
            raise InputError(f"{self.estimates}: every row needs an age below 130 and a finite estimate")
        errors = np.abs(estimates - ages)

        years = np.arange(21)
        run.counts["images"] = len(errors)
        run.curves["cumulative_score"] = {"years": years, "share": (errors <= years[:, None]).mean(axis=1)}
        run.fingerprint(subjects=subjects, ages=ages)
        measure_means(run, subjects, {"mae": errors, "within_tolerance": errors <= self.tolerance})


evaluate_ages = function_of(Ages, "evaluate_ages")
