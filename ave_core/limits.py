"""Hard limits, set well above real use. Input past one is refused with the limit's name."""

EVENT_BYTES = 16 * 1024 * 1024
NESTING = 32
META_BYTES = 16 * 1024
NAME_CHARS = 512
LIST_ITEMS = 256
GATE_AUDIT_ITEMS = 100_000
AMOUNT = 1e12
MAGNITUDE = 1e100
FEATURES = 64
REASON_CHARS = 2_000

POOLS = 1_000
WORKERS = 5_000
VERIFIERS = 500
TASK_CLASSES = 2_000
OPEN_UNITS = 200_000
OPEN_CANDIDATES = 200_000
EARLY_EVENTS = 50_000
ATTEMPTS = 100
RUNS = 100
REQUIRED_VALIDATORS = 512
"""On one candidate, with those of its unit and of the candidates that it supersedes."""
AUTHORS = 256
RULINGS = 256
"""People with a standing decision on one candidate."""
CANDIDATES_PER_DIGEST = 100
REMEMBERED_PER_UNIT = 1_000
"""Accepted candidates, and failed workers, that a work unit keeps. Older ones are forgotten."""
