"""Every constant of the model and of the default decisions. `docs/model.md` shows where each one enters.

Effects and variances are in log-odds. Prices are in false rejects for checks, and in successes for attempts.
"""

from typing import NamedTuple

# Verifiers before any evidence

KIND_ERRORS = {"model": (0.05, 0.25), "test": (0.02, 0.30), "static": (0.03, 0.60), "human": (0.04, 0.12)}
"""The chances of rejecting good work and of passing a defect. They are cautious, so that audits earn the savings."""
LOADINGS = (0.6, 1.4)
"""How far an item's difficulty, and a family's shared view of it, sway a verdict: errors then correlate at about 0.04
across families and 0.3 within one."""
BLIND_SHARES = {0.001: 0.975, 0.05: 0.01, 0.15: 0.01, 0.3: 0.005}
"""The share of defects that look like good work to every verifier, with the chance of each. One audited escape may be
bad luck, and a few are believed."""
KIN_LENIENCY = 1.0
"""What a verifier overlooks in its own family's work. A model shares its own blind spots, and may favour its output."""

# How fast labels overrule the assumptions

RATE_VARIANCES = (0.1, 0.2, 0.1, 0.3)
"""Of a verifier's rate in a class, of the verifier, its family and its kind. Each is then estimated from the labels.
The widest also serves for loadings, so that 100 labels can reveal twins, and for the regression's corrections."""
EFFECT_VARIANCE = 0.03
"""Of each term of the regression. It is small, since most features are useless and the evidence is nearly right."""
VARIANCE_STRENGTH = 1.5
"""An assumed variance is worth this many effects. So few give heavy tails: a real outlier is soon believed."""
FIT_STEPS = 6
"""Steps of each fit. More change no decision measurably."""
MEMORY = 800.0
"""The age, in labels or in a class's results, at which one counts for half."""

# Scores and features

SCORE_TRIALS = 3
"""A score's rank counts as this many votes, since a uniform rank has the variance of three fair coins' mean."""
LEAST_SAMPLE = 30
"""Scores in a class before the class gets a scale of its own."""
SIGNIFICANT = 2.0
"""Standard errors by which labels must show a score's direction before it counts with no verdict."""
TWIN_CORRELATION = 0.85
"""Verifiers whose misses are measured to correlate this much count as one family."""

# Evidence against a verifier

LAPSE_HAZARD = (0.0005, 0.01)
"""The chance that a verifier stops looking, at each check, and that it starts again, at each candidate."""
LAPSE_LOSS = 0.85
"""The share of its discrimination that a lapsed verifier has lost. One that keeps this share counts as sound."""
QUARANTINE = 6.5
"""The log-odds, from probes alone, that start a quarantine: five misses running for a good verifier."""
STRAY_MISS = 0.02
"""The discrimination lost with each miss outside the fair sample. Only misses are reported, so each says little."""
AGREEMENT_LOSS = (0.08, 0.16)
"""Agreement is believed in full up to this Brier score on the labels, and not at all from this one."""
RECORD_MEMORY = 120.0
"""Verdicts in the record of a verifier's agreement with the others: enough to rank, and few enough to follow change."""
REFRESH = (0.1, 512)
"""Decisions see new evidence once it has grown by this share, or this many items. A refit then serves many."""

# Checks

CHECK_PRICE = (0.02, 0.003)
"""Of a typical check with no budget, and with one that has room. The shadow price scales the second."""
HIGH_RISK_PRIORITY = 4.0
"""Under a budget, checks of high-risk work are this much cheaper until somebody rejects it. Otherwise its floor would
be all that it got, and it would escape no less often than routine work."""
PERSON_COST = 25.0
"""The least that a person's check costs, in typical checks: minutes of attention against cents."""
STAGE_COST = 0.08
"""The bother of asking at all, in typical checks. It keeps a nearly free, nearly useless verifier from going first."""
LEAST_DOUBT = 0.1
"""Added to a verdict's variance in its merit, so that a verifier that almost never rejects is not thought decisive."""
LOOKAHEAD = 3
"""Verdicts that the stopping rule looks ahead. A fourth made no measurable difference."""
OPTIMISM = 0.7
"""Standard deviations of benefit of the doubt in choosing a verifier, so that a little-known one gets tried."""
UNIFORM_SHARE = 0.01
"""Of each draw. It keeps every probability positive for what-if estimates, and lets a recovery be noticed."""


class Studies(NamedTuple):
    labels: int = 40
    """They end with so many labels, which is enough to tell a good verifier from a coin."""
    share: float = 0.85
    """Of the audits. The rest keep every candidate's chance of an audit above zero."""
    split: float = 0.3
    """Two sound verifiers differ on fewer items than this, and then studies cost more than they teach."""
    narrowest: int = 7
    widest: int = 12
    """Fewer verifiers are soon measured by ordinary checks, and more would make one candidate too dear."""


STUDIES = Studies()

# Workers

FIRST_ODDS = (1.8, 0.4)
"""The odds that a first attempt succeeds, and the factor for each failure: what beat one worker is harder."""
DECLARED_EFFECTS = (2.2, 0.6)
"""Of the whole range of a declared skill, which then spans 35% to 85% success, and of being far dearer than the rest:
a dear worker is presumed somewhat better, until its results say otherwise."""
WORKER_VARIANCES = (0.1, 0.05, 0.3, 0.3, 0.5)
"""Of a worker in a class, its family there, the class at one attempt, the class, and the worker. The first and the
last are then estimated from the results."""
KEPT_ACROSS_VERSIONS = 3.0
"""Results of the old version that a new one inherits: a hint, which its own soon outweigh."""
RESCUE_PRIOR = (12.0, 0.8)
"""How many results the assumption is worth that a family rescues its own failures at this share of its usual rate."""

# Routing and floors

ATTEMPT_PRICES = (0.02, 0.05, 0.15, 0.45)
"""Of an attempt at the typical cost. A unit's only attempt has the second. Each attempt in reserve is a step up, and
an earlier failure a step down, so the cheap go first and the strongest last. A budget only ever raises these."""
TEMPERATURE = (1 / 64, 0.12, 0.002)
"""The least, the rise with uncertainty and the fall with the price of review. Optimism does the exploring, so only
near-equals share the work. Verifiers are drawn at the least."""
NUDGE = 0.03
"""The exponent of the niche bonus, and half the bonus of the archive's elites: enough to choose among near-equal
workers, and too little to pass over a better one."""
FAMILY_CAPS = (0.7, 0.6, 0.4, 0.34)
"""A family's greatest share of the running attempts, by risk band, so that one provider's bad day is contained."""
DANGER_WEIGHTS = {
    "risk": 0.55,
    "route uncertainty": 0.04,
    "correlated workers": 0.06,
    "novelty": 0.25,
    "provenance anomaly": 0.40,
    "class escape rate": 0.25,
}
"""Risk keeps the published weight. A worker's failure rate is left out, since the belief already buys checks for it."""
SUSPICION = (1.1, 0.4)
"""What a provenance anomaly of 1, and a novelty of 1, add to the log-odds of a defect."""
