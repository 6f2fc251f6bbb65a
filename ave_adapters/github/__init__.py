"""Gates GitHub pull requests. It works at the edge: the journal holds plain events, and replay needs no network.

1. A webhook becomes `facts`, which are journaled before it is answered.
2. Every node folds the journal into a `ledger`: what GitHub showed, what the pool was told, and what it advised.
3. For each pull request with news, the `service` fetches the present state and journals what was missing.
4. `telling` compares the facts with what the pool was told, and gives the events that are still owed.
5. `checks` says what AVE's check should show, and `posting` changes GitHub only where it differs.

Every step compares states, and none reacts to a single delivery. So repeats, gaps and crashes need no special case.
"""
