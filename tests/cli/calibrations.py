"""Calibration and cross-fitting as docs/results.md describes them, by a general optimiser."""

import numpy as np
from scipy import optimize, special, stats

# The chance, the scores, the slope and its deviation, whether the classes' shares are added, the intercepts' deviation.
HYPOTHESES = [
    (0.60, "own", 1, 0, False, 0),
    (0.10, "own", 1, 0, True, 0),
    (0.02, "own", 1, 0, False, 1.5),
    (0.19, "own", 0.4, 0.35, False, 0),
    (0.03, "own", 0.4, 0.35, True, 0),
    (0.05, "scaled", 0, 2, False, 0),
    (0.01, "standardised", 0, 2, False, 1.5),
]


def softmax_at(values, scores):
    return special.softmax(values[-1] * scores + values[:-1], 1)


def most_probable(scores, truth, mean, deviation):
    """Values, loss and curvature, the last for steps from `mean` in units of `deviation`."""
    design = np.dstack([np.broadcast_to(np.eye(len(mean) - 1), (*scores.shape, len(mean) - 1)), scores]) * deviation

    def loss(steps):
        logs = special.log_softmax(mean[-1] * scores + mean[:-1] + design @ steps, 1)
        return steps @ steps / 2 - np.sum(truth * logs), steps + np.einsum("ek,eki", np.exp(logs) - truth, design)

    def curvature(steps):
        shares = softmax_at(mean + deviation * steps, scores)
        centred = design - np.einsum("ek,eki->ei", shares, design)[:, None]
        return np.eye(len(mean)) + np.einsum("ek,eki,ekj", shares, centred, centred)

    best = optimize.minimize(loss, 0 * mean, jac=True, hess=curvature, method="trust-exact", tol=1e-9)
    return mean + deviation * best.x, best.fun, curvature(best.x)


def as_scores(logits):
    return special.log_expit(np.stack([-logits, logits], 1) if logits.ndim == 1 else logits)


def calibrated(truth, logits):
    """From logits to probabilities. Both arguments are [exams] for a binary label, or else [exams, classes]."""
    own, truth = as_scores(logits), np.stack([1 - truth, truth], 1) if truth.ndim == 1 else truth
    contrasts, count = own - own.mean(1, keepdims=True), own.shape[1]
    centred = contrasts - contrasts.mean(0)
    forms = {"own": own, "scaled": contrasts / contrasts.std(), "standardised": centred / centred.std()}
    evidences, said = [], []
    for _, form, slope, spread, adds_shares, shift in HYPOTHESES:
        deviation = np.r_[[shift] * count, spread]
        mean = np.r_[adds_shares * np.log(truth.sum(0) + 1), slope]
        values, loss, curvature = most_probable(forms[form], truth, mean, deviation)
        evidences.append(-loss - np.linalg.slogdet(curvature)[1] / 2)
        if spread:
            covariance = np.linalg.inv(curvature)[-1] * deviation * spread
            posterior = stats.norm(values[-1], np.sqrt(covariance[-1]))
            evidences[-1] += posterior.logsf(0) - stats.norm(slope, spread).logsf(0)
            values = values + covariance * posterior.pdf(0) / posterior.sf(0)
        said.append(softmax_at(values, forms[form]))
    evidences = special.softmax(evidences)
    weights = np.r_[evidences[0], np.maximum(0, evidences[1:] - evidences[0])] * [one[0] for one in HYPOTHESES]
    wanted, identity = np.average(said, 0, weights), np.r_[[0.0] * count, 1]
    values = most_probable(own, wanted, identity, np.full(count + 1, 1e3))[0]
    if values[-1] < 1e-3:
        values = most_probable(own, wanted, identity * 1e-3, 1e3 * (1 - identity))[0]
    return lambda new: softmax_at(values, as_scores(new))[:, 1 if new.ndim == 1 else slice(None)]


def youden(truth, probabilities):
    """Of equally good thresholds, the lowest."""
    levels = np.r_[np.unique(probabilities), 1]
    cuts = np.r_[0, (levels[:-1] + levels[1:]) / 2]
    calls = probabilities >= cuts[:, None]
    return cuts[np.argmax(calls @ truth * (1 - truth).sum() - calls @ (1 - truth) * truth.sum())]


def blocks_of(ids, classes):
    """For exams that are each a patient."""
    return np.argsort(np.lexsort([ids, classes])) % 5


def cross_fitted(block, truth, logits):
    """Probabilities, and calls: for classes, the one called."""
    probabilities, calls = np.zeros(logits.shape), np.zeros(len(block), int)
    for inside in (block == one for one in set(block)):
        every = calibrated(truth[~inside], logits[~inside])(logits)
        probabilities[inside] = every[inside]
        calls[inside] = (every.argmax(1) if truth.ndim > 1 else every >= youden(truth[~inside], every[~inside]))[inside]
    return probabilities, calls
