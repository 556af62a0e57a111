"""From class densities to an action: P(ω|x, D), the conditional risks, and when to be cautious."""

import math

from bayestream.core.compiled import inner
from bayestream.core.record import Bools, Floats, Ints, Record, axes
from bayestream.core.updater import Reading

REASONS = ("no_data", "novel", "no_model", "min_risk")
NO_DATA, NOVEL, NO_MODEL, MIN_RISK = range(4)


class Policy(Record):
    loss: Floats = axes("actions", "classes")
    """λ(α|ω). With no actions the loss is zero-one, and the actions are the classes."""
    worst: Floats = axes("actions")
    reckless: Bools = axes("actions")
    """The action has the largest worst-case loss, and not all do."""
    cautious: int
    """What replaces a reckless action, or −1 if none is."""
    without_model: int
    listed: Bools = axes("classes")
    """The loss table names the class."""
    fixed_prior: Floats = axes("classes")
    """Zero where P(ω) is learned."""
    surprise: float
    """−ln of the novelty rate."""


class Counts(Record):
    learned: Ints = axes("classes")
    held: Ints = axes("classes")
    refused: Ints = axes("classes")
    total: int
    """The sum of `learned`."""
    decided: float
    """The readings that have been shared out among the classes, labelled since or not."""
    unlabelled: float
    """Those still without a label."""
    shares: Floats = axes("classes")
    """Σ t² P(ω|xₜ) over them. Later readings weigh more, as a better model shared them out."""


@inner
def class_priors(counts: Counts, policy: Policy, classes: int, out: Floats) -> None:
    """P(ω|D) = (n_ω + 1)/(n + c), or as fixed. Fixed ones share what the learned ones leave."""
    shares = total = fixed = replaced = 0.0
    for c in range(classes):
        shares += counts.shares[c]
    per_share = counts.unlabelled / shares if shares > 0 else 0.0
    for c in range(classes):
        out[c] = counts.learned[c] + counts.shares[c] * per_share + 1
        total += out[c]
        if policy.fixed_prior[c]:
            fixed += policy.fixed_prior[c]
            replaced += out[c]
    for c in range(classes):
        out[c] = (
            policy.fixed_prior[c] / fixed * replaced if policy.fixed_prior[c] else out[c]
        ) / total


@inner
def class_posteriors(reading: Reading, out: Floats) -> int:
    """P(ω|x, D) ∝ p(x|ω, D) P(ω|D), or P(ω|D) where that says too little. Returns the reason."""
    modelled, peak, total = 0, -math.inf, 0.0
    for c in range(reading.classes):
        if reading.modelled[c]:
            modelled += 1
            peak = max(peak, reading.log_density[c])
    informed = modelled >= 2 and reading.usable and peak > -math.inf
    for c in range(reading.classes):
        out[c] = reading.prior[c]
        if informed:
            out[c] *= math.exp(reading.log_density[c] - peak) if reading.modelled[c] else 0.0
        total += out[c]
    doubt = reading.doubt if informed else 0.0
    for c in range(reading.classes):
        out[c] = (1 - doubt) * out[c] / total + doubt / reading.classes
    if reading.present == 0 or (modelled and not reading.usable):
        return NO_DATA
    if modelled and not reading.explained:
        return NOVEL
    return MIN_RISK if modelled >= 2 else NO_MODEL


@inner
def choose(policy: Policy, reading: Reading, reason: int, chances: Floats, risks: Floats) -> int:
    """α* = argmin R(α|x), where R(α|x) = Σ λ(α|ω) P(ω|x, D). Returns −1 for no action."""
    classes, actions, best, modelled = reading.classes, len(policy.worst), -1, 0
    for a in range(actions or classes):
        risks[a] = 0.0 if classes else policy.worst[a]
        for c in range(classes):
            risks[a] += (policy.loss[a, c] if actions else 1.0 - (a == c)) * chances[c]
        if best < 0 or risks[a] < risks[best]:
            best = a
    if reason == NO_MODEL:
        return policy.without_model
    if reason == MIN_RISK or policy.cautious < 0:
        return best
    for c in range(classes):
        modelled += reading.modelled[c]
    return policy.cautious if policy.reckless[best] or modelled < 2 else best
