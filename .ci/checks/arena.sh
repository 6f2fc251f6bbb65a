#!/usr/bin/env bash
# The black-box arena plays a plain world, a hard one and recorded outcomes to their end with no broken assertion.
set -euo pipefail
PYTHONDONTWRITEBYTECODE=1 OPENBLAS_NUM_THREADS=1 python ../shared/arena/arena.py --seeds 2 \
    two-sided verifier-outage ../shared/data/openhands_index
