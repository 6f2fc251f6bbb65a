"""Hard limits on cohorts. They bound work by size, so that no result depends on a machine's speed."""

PEERS = 1_024
CANDIDATES_PER_PEER = 64
CANDIDATES = 16_384
GROUPS = 64
KEYWORDS = 2_048
KNOWN = 1_024
TEXT_CHARS = 16_384
CONTRACT_BYTES = 64 * 1024
WEIGHT = 1_000
TANGLE = 64
"""The most distinct fractions, in the best split of picks, with which the exact search is begun."""
SPLIT_PEERS = 100
"""Where that split divides more peers, the search looks only at allocations that score nearly as much."""
GAP_STEPS = 128
"""How nearly: this many steps of score, divided by the peers that are split."""
SEARCH_WORK = 40_000_000
"""Nodes of branch and bound, each weighed by the variables in play."""
AXES = 32
LABEL_CHARS = 128

REMEMBERED_IDS = 1_024
GENERATIONS = 32
FINDINGS_PER_GENERATION = 4_096
