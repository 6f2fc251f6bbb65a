"""The share of a table's rows that are good: `p_defect` over the unlabelled rows, corrected by its errors on the rest.

This is the difference estimator of survey sampling, also known as prediction-powered inference. The labelled rows are
counted as they are, so the interval closes as the table fills.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from ave_sim.triage.sample import Sample


@dataclass(frozen=True)
class PassRate:
    rate: float
    low: float
    high: float


def pass_rate(sample: Sample, confidence: float) -> PassRate | None:
    """None without labels."""
    labels, rows = len(sample.labelled), len(sample.unlabelled)
    if not labels:
        return None
    defect_rate, margin = _among_unlabelled(sample, confidence) if rows else (0.0, 0.0)
    known_good = int((~sample.defective).sum())

    def overall(defects: float) -> float:
        return (known_good + rows * (1 - min(max(defects, 0.0), 1.0))) / (labels + rows)

    return PassRate(overall(defect_rate), overall(defect_rate + margin), overall(defect_rate - margin))


def _among_unlabelled(sample: Sample, confidence: float) -> tuple[float, float]:
    """The defect rate of the unlabelled rows, and its margin of error."""
    errors, (band, _), weights = sample.defective - sample.labelled, sample.bands, sample.weights
    rate = min(max(float(sample.unlabelled.mean() + np.average(errors, weights=weights)), 0.0), 1.0)
    labels = np.bincount(band)[band]
    squares = (errors - np.bincount(band, errors)[band] / labels) ** 2 * labels / np.maximum(labels - 1, 1)
    # A band that is rich in labels may owe them to an earlier fit's choice, so none is trusted above the usual.
    doubted = np.maximum(weights, len(sample.unlabelled) / sample.effective_labels)
    # A label adds doubt about its band's rate, and each row that it stands for may differ from that rate.
    variance = float((weights * (doubted + 1) * squares).sum()) / len(sample.unlabelled) ** 2
    # As in Wilson's interval, a few errors are allowed for that the labels did not happen to show.
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    unseen = z * z / sample.effective_labels * (1 / sample.effective_labels + 1 / len(sample.unlabelled))
    return rate, z * math.sqrt(variance + unseen)
