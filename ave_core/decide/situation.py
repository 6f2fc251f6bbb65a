"""What a decision may know besides its subject and the model."""

from msgspec import Struct

from ave_core.draws import Dice
from ave_core.policy import Policy
from ave_core.prices import Resource


class Situation(Struct, gc=False):
    """The pool at one moment. A decision reads it and changes nothing in it."""

    policy: Policy
    dice: Dice
    wall_s: float
    """The pool's time at which others will hear of the decision."""
    review: Resource
    compute: Resource
    human: Resource
    running: int
    running_by_family: dict[str, int]
    running_by_niche: dict[str, dict[str, int]]
    """Attempts under way, by task class and then family."""
    people_behind: bool = False
    """Whether a target has sent people more work than they can keep up with."""
    explain: bool = False
    """Whether a decision should come with its working."""
