"""Issue, list and revoke credentials, or print the owner's token.

`issue` prints a token for one member or person, once; only its hash is kept. `revoke` takes effect on a running
server. `show` prints the owner's token, `link` a link that signs the owner in, and `rotate` replaces that token.
"""

import argparse
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ave_adapters.plain_text import moment, show, table
from ave_cli import remote, serving, sources
from ave_core import limits
from ave_core.errors import AveError
from ave_core.events.base import DEFAULT_POOL, RESERVED_POOL
from ave_core.text import listed
from streams import settings
from streams.identity import ROLES
from streams.identity.credentials import Credential, Store, hash_of, new_id, new_token
from streams.identity.folder import AccessFolder

if TYPE_CHECKING:
    from streams.kafka.credentials import CredentialsTopic

_ROLE_HELP = {
    "worker": "posts this `worker_id`'s candidates, and reads its assignments",
    "verifier": "posts this `verifier_id`'s results, and reads its plans",
    "peer": "posts this `peer_id`'s findings, and reads its allocations",
    "person": "answers escalations and audits under this name",
    "producer": "an orchestrator: posts all but control events, for anyone",
    "viewer": "reads everything, probes included",
    "operator": "posts and reads everything",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s ACTION [options] (--data-dir DIR | --brokers HOST:PORT)"
    add = parser.add_argument
    add("action", choices=_ACTIONS, metavar="ACTION", help=", ".join(_ACTIONS))
    add("ids", nargs="*", metavar="ID", help="for revoke: a credential's id, or a name, for all of its credentials")
    add("--data-dir", type=Path, metavar="DIR", help="the server's data directory")
    add("--json", action="store_true", help="for list: JSON Lines")
    add("--url", help="for link and --link: where the browser reaches the server (default: where it listens)")
    add = parser.add_argument_group("issue", "Give one role, with the name of whoever holds it.").add_argument
    for role in ROLES:
        add(f"--{role}", action="append", default=[], metavar="NAME", help=_ROLE_HELP[role])
    add("--pool", action="append", default=[], help=f"a pool that it may use; repeat it (default: {DEFAULT_POOL})")
    add("--all-pools", action="store_true", help="every pool, now and later")
    add("--evidence", action="store_true", help="a person also sees the dashboard and explanations, and so the probes")
    add("--actor", action="append", default=[], metavar="ID", help="a worker's `worker.id` in IDKMesh manifests")
    add("--link", action="store_true", help="print a link that signs in, in place of the bare token")
    add("--kafka-user", metavar="USER", help="in place of a token, give this Kafka user two topics of its own")
    settings.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    sources.refuse_both(args)
    if args.ids and args.action != "revoke":
        raise AveError(f"{args.action} takes no ID; to issue, name a role, as in `ave token issue --worker NAME`")
    _ACTIONS[args.action](args)
    return 0


def _issue(args: argparse.Namespace) -> None:
    credential, token, url = _described(args), new_token(), _url(args)
    if credential.kafka_user:
        return _issue_topics(args, credential)
    if args.data_dir:
        args.data_dir.mkdir(parents=True, exist_ok=True)
    with _store(args) as store:
        store.add(msgspec.structs.replace(credential, token_hash=hash_of(token)))
    print(remote.link(url, token) if args.link else token)
    print(f"Issued {_summary(credential)}. The token cannot be shown again.", file=sys.stderr)
    if args.data_dir:
        _note_unused_folder(args.data_dir)
        _note_absent_pools(args, credential)


def _note_unused_folder(data_dir: Path) -> None:
    """Tokens may be made before a server's first start, and a misspelt folder looks just the same."""
    if not any((data_dir / name).exists() for name in ("journal", "worker-0")):
        where = shlex.quote(str(data_dir.resolve()))
        note = f"Note: no server has used this folder yet. The token works only on one started with --data-dir {where}"
        print(note, file=sys.stderr)


def _note_absent_pools(args: argparse.Namespace, credential: Credential) -> None:
    """A forgotten or misspelt `--pool` would otherwise show only when the holder's first post is refused."""
    if credential.pools is None or not (args.data_dir / "journal").exists():
        return
    with suppress(AveError), closing(sources.open_reader(args)) as reader:
        present = [pool for pool in reader.pools() if pool != RESERVED_POOL]
        if present and (absent := [pool for pool in credential.pools if pool not in present]):
            note = f"Note: the journal has no pool {absent[0]!r} yet. It has {show(listed(present))}; see --pool."
            print(note, file=sys.stderr)


def _issue_topics(args: argparse.Namespace, credential: Credential) -> None:
    from streams.kafka.topics import FROM_MEMBER, TO_MEMBER

    with _kafka_store(args) as store:
        left = store.add(credential)
    print(credential.id)
    writes, reads = (store.settings.topic(side + credential.id) for side in (FROM_MEMBER, TO_MEMBER))
    print(f"Issued {_summary(credential)}. It writes {writes} and reads {reads}.", *left, sep="\n", file=sys.stderr)


def _described(args: argparse.Namespace) -> Credential:
    given = [(role, name) for role in ROLES for name in getattr(args, role)]
    if len(given) != 1:
        raise AveError(f"give exactly one of {', '.join(f'--{role}' for role in ROLES)}, with a name")
    ((role, name),) = given
    for option, value in [(role, name), *(("pool", pool) for pool in args.pool), *(("actor", a) for a in args.actor)]:
        if not (0 < len(value) <= limits.NAME_CHARS and value.isprintable() and value == value.strip()):
            raise AveError(f"--{option} should be 1 to {limits.NAME_CHARS} printable characters, with no space around")
    if args.pool and args.all_pools:
        raise AveError("give --pool or --all-pools, not both")
    if RESERVED_POOL in args.pool:
        raise AveError(f"--pool: {RESERVED_POOL} is reserved")
    if args.evidence and role != "person":
        raise AveError("--evidence is for a --person: the fleet must not see probes, and viewers and operators do")
    if args.actor and role != "worker":
        raise AveError("--actor is for a --worker")
    if args.kafka_user is not None:
        _check_kafka_user(args, role)
    return Credential(
        id=new_id(name),
        role=role,
        name=name,
        pools=None if args.all_pools else tuple(dict.fromkeys(args.pool or [DEFAULT_POOL])),
        issued_s=time.time(),
        actors=tuple(args.actor),
        evidence=args.evidence,
        kafka_user=args.kafka_user and args.kafka_user.removeprefix("User:"),
    )


def _check_kafka_user(args: argparse.Namespace, role: str) -> None:
    if args.data_dir or args.link or args.evidence:
        raise AveError("--kafka-user gives topics and no token, so it takes no --data-dir, --link or --evidence")
    if not ROLES[role].is_member:
        raise AveError(f"--kafka-user is for a worker, verifier, peer or person; a Kafka ACL makes a {role}")
    if args.kafka_user.removeprefix("User:").strip() in ("", "*") or not args.kafka_user.isprintable():
        raise AveError("--kafka-user should name one Kafka user")


def _summary(credential: Credential) -> str:
    pools = credential.pools
    where = "every pool" if pools is None else f"the pool{'s' * (len(pools) > 1)} {', '.join(map(repr, pools))}"
    return f"{credential.id} for {credential.caller().described} in {where}"


def _list(args: argparse.Namespace) -> None:
    with _store(args) as store:
        credentials = sorted(store.credentials(), key=lambda credential: credential.issued_s)
    if args.json:
        for credential in credentials:
            fields = msgspec.structs.asdict(credential)
            del fields["token_hash"], fields["revoked"]
            print(msgspec.json.encode(fields).decode())
    elif credentials:
        rows = [(c.id, c.role, c.name, c.pools or "(all)", moment(c.issued_s), _notes(c)) for c in credentials]
        print(*table(("id", "role", "name", "pools", "issued", ""), rows), sep="\n")
    else:
        print("No credential has been issued.", file=sys.stderr)


def _notes(credential: Credential) -> str:
    notes = [
        credential.evidence and "sees evidence",
        credential.actors and f"also {show(credential.actors)}",
        credential.kafka_user and f"Kafka user {credential.kafka_user}",
    ]
    return "; ".join(note for note in notes if note)


def _revoke(args: argparse.Namespace) -> None:
    if not args.ids:
        raise AveError("say what to revoke: an id or a name from `ave token list`")
    with _store(args) as store:
        credentials = store.credentials()
        chosen: dict[str, Credential] = {}
        for place, word in enumerate(args.ids, 1):
            found = [c for c in credentials if word in (c.id, c.name) or hash_of(word) == c.token_hash]
            if not found:  # The word is not repeated, since it may be a token.
                which = "that" if len(args.ids) == 1 else f"the id or name in place {place}"
                raise AveError(f"{which} matches no credential in `ave token list`; nothing was revoked")
            chosen |= {credential.id: credential for credential in found}
        for credential in chosen.values():
            left = store.revoke(credential)
            print(f"Revoked {_summary(credential)}.", *left, sep="\n", file=sys.stderr)


def _show(args: argparse.Namespace) -> None:
    if args.data_dir:
        args.data_dir.mkdir(parents=True, exist_ok=True)
    folder = _owners_folder(args)
    folder.make_owner_token()
    token = folder.owner_token()
    print(remote.link(_url(args), token) if args.action == "link" or args.link else token)
    _note_unused_folder(args.data_dir)


def _rotate(args: argparse.Namespace) -> None:
    _owners_folder(args).replace_owner_token()
    print("The owner's old token no longer works. `ave token link` prints the new link.", file=sys.stderr)


def _owners_folder(args: argparse.Namespace) -> AccessFolder:
    if args.data_dir is None:
        raise AveError("give --data-dir DIR: the owner's token is in the data directory of `ave serve` or `ave worker`")
    folder = _folder(args.data_dir)
    if (address := remote.address_in(folder)) and not address.keeps_owner_token:
        raise AveError(f"the server on {args.data_dir} takes the owner's token from AVE_HTTP_TOKEN, and keeps none")
    return folder


def _folder(data_dir: Path) -> AccessFolder:
    if not data_dir.is_dir():
        raise AveError(f"{data_dir} is not a folder; give the server's --data-dir")
    return AccessFolder(data_dir)


def _url(args: argparse.Namespace) -> str:
    if args.url:
        if not args.url.startswith(("http://", "https://")):
            raise AveError("--url should start with http:// or https://")
        return str(args.url.rstrip("/") + "/")
    address = args.data_dir and remote.address_in(AccessFolder(args.data_dir))
    return address.local_url if address else f"http://127.0.0.1:{serving.DEFAULT_PORT}/"


def _store(args: argparse.Namespace) -> AbstractContextManager[Store]:
    if args.data_dir is None:
        return _kafka_store(args)
    if (args.data_dir / "worker-0").exists():
        raise AveError(f"{args.data_dir} is a Kafka worker's, and its credentials are kept in Kafka; give --brokers")
    return nullcontext(_folder(args.data_dir))


@contextmanager
def _kafka_store(args: argparse.Namespace) -> "Iterator[CredentialsTopic]":
    if not settings.names_kafka(args):
        raise AveError("say where the credentials are: --data-dir DIR for `ave serve`, or --brokers HOST:PORT")
    from streams.kafka.credentials import CredentialsTopic
    from streams.kafka.members import REFRESH_S

    with closing(CredentialsTopic(settings.from_arguments(args))) as store:
        yield store
    if args.action != "list":
        time.sleep(2.5 * REFRESH_S)  # so that the next command finds the running workers up to date


_ACTIONS = {"issue": _issue, "list": _list, "revoke": _revoke, "show": _show, "link": _show, "rotate": _rotate}
