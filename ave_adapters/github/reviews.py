"""Whose reviews count, and what they add up to."""

from collections.abc import Iterable

from ave_adapters.github.config import GitHub
from ave_adapters.github.facts import Pull, Review


def may_be_person(config: GitHub, pull: Pull, review: Review) -> bool:
    """An agent or a review bot may have an ordinary account, and write access too."""
    bots = {link.review for link in config.verifiers.values()}
    return not (review.bot or review.login == pull.author or review.login in config.agents or review.login in bots)


def standing(config: GitHub, pull: Pull, reviews: Iterable[Review]) -> list[Review]:
    """Each writer's latest approval or objection, oldest first. A dismissal does not bring an earlier one back."""
    latest: dict[str, Review] = {}
    for review in sorted(reviews, key=lambda review: (review.submitted_s, review.id)):
        if review.writer and review.stance != "commented" and may_be_person(config, pull, review):
            latest.pop(review.login, None)
            latest[review.login] = review
    return [review for review in latest.values() if review.stance != "dismissed"]


def deciding(reviews: list[Review]) -> Review | None:
    """Of standing reviews, the one that speaks for all: any objection outweighs every approval."""
    objections = [review for review in reviews if review.stance == "objected"]
    return (objections or reviews)[-1] if reviews else None
