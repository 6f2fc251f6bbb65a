"""Times HTTP ingest, small and large, and the dashboard on a long journal.

    python -m benchmarks.web ingest
    python -m benchmarks.web page [--inputs 1000000] [--data-dir DIR]
    python -m benchmarks.web people [--inputs 1000000] [--data-dir DIR]

Each runs `ave serve` as its own process, and reads that process's CPU time from its metrics. `ingest` sets it beside
the embedded runtime called directly with the same batches. `page` and `people` build a journal unless DIR holds one.
`people` times the inbox and the report, as commands and as first requests to a new server.
"""

import argparse
import http.client
import itertools
import json
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from benchmarks.logs import usual
from streams.embedded import Runtime
from tests import journals
from tests.web import chromium
from tests.web.servers import spawned

WARM_UP = 1_000
# Events a request, clients, and events in all. Each client has its own pool, so that its log stays in order.
SHAPES = [(1, 1, 2_000), (1, 16, 4_000), (100, 1, 20_000), (10_000, 1, 20_000)]


def server_cpu_s(server):
    return float(re.search(r"^process_cpu_seconds_total (\S+)", server.get("/metrics").text, re.MULTILINE)[1])


def post_all(server, batches):
    """The seconds that each request took, on one connection."""
    waits, headers = [], {"Content-Type": "application/x-ndjson", "Authorization": f"Bearer {server.token}"}
    with closing(http.client.HTTPConnection(urlsplit(server.url).netloc)) as connection:
        for batch in batches:
            body, began = b"\n".join(text for _, text in batch), time.perf_counter()
            connection.request("POST", "/v1/events", body, headers)
            response = connection.getresponse()
            answer = response.read()
            waits.append(time.perf_counter() - began)
            assert response.status == 200, answer
    return waits


def ingest(folder):
    print("events a request | clients | events/s | median wait, ms | server CPU, us an event | runtime alone, us")
    logs = {}
    for number, (size, clients, events) in enumerate(SHAPES):
        skip = WARM_UP // clients
        for pool in range(clients):
            logs[pool] = journals.log(skip + events // clients, f"p{pool}")
        warm = [[("log", text) for pool in range(clients) for text in logs[pool][:skip]]]
        lanes = [list(journals.batches(logs[pool][skip:], size)) for pool in range(clients)]
        with spawned("serve", "--data-dir", folder / f"http{number}", "--clock", "events") as server:
            post_all(server, warm)
            cpu_s, began = server_cpu_s(server), time.perf_counter()
            with ThreadPoolExecutor(clients) as threads:
                waits = list(itertools.chain(*threads.map(partial(post_all, server), lanes)))
            wall_s, cpu_s = time.perf_counter() - began, server_cpu_s(server) - cpu_s
        with Runtime(folder / f"direct{number}", "events", models=False) as runtime:
            runtime.submit(warm[0])
            began = time.process_time()
            for batches in zip(*lanes, strict=True):
                runtime.submit(itertools.chain(*batches))
            direct_s = time.process_time() - began
        print(
            f"{size:,} | {clients} | {events / wall_s:,.0f} | {1e3 * statistics.median(waits):.1f}"
            f" | {1e6 * cpu_s / events:.0f} | {1e6 * direct_s / events:.0f}",
            flush=True,
        )


@contextmanager
def timed(server, label):
    cpu_s, began = server_cpu_s(server), time.perf_counter()
    yield
    wall_s = time.perf_counter() - began
    print(f"{label} | {wall_s:.2f} | {server_cpu_s(server) - cpu_s:.2f}", flush=True)


def page(folder, inputs):
    if not (folder / "journal").exists():
        journals.store(folder, usual(inputs), 1_000, 2_000)
    with spawned("serve", "--data-dir", folder, "--clock", "events") as server, chromium.launched() as browser:
        print(f"{server.get('/v1/state').json['offset']:,} inputs\nstep | seconds | server CPU seconds")
        tab = browser.new_page(viewport={"width": 1440, "height": 900})
        tab.set_default_timeout(300_000)
        with timed(server, "first view"):
            tab.goto(f"{server.url}?span=all#token={server.token}")
            tab.wait_for_selector("#feed li")
        with timed(server, "charts reach back to the start"):
            tab.get_by_text("reading older history").wait_for(state="detached")
        with timed(server, "a later view"):
            tab.reload()
            tab.wait_for_selector("#feed li")
        with timed(server, "search the whole journal in vain"):
            tab.fill("#search", "nothing-has-this")
            tab.get_by_text("No decision matches").wait_for()
        with timed(server, "explain an early unit by its id"):
            tab.fill("#search", "u1234")
            tab.press("#search", "Enter")
            tab.wait_for_selector(".steps li")
        tab.goto(server.url + "?span=all")
        tab.wait_for_selector("#feed li")
        with timed(server, "stay open"):
            tab.wait_for_timeout(10_000)


def unanswered_log(folder, inputs):
    """The usual fleet, with a checkpoint to each 2,000 inputs. Half of its audits are left for the inbox."""
    rng, order = random.Random(1), itertools.count()
    batch = list(journals.fleet_events(workers=24))
    with Runtime(folder, "events") as runtime:
        for second in itertools.count(1, 50):
            stamp = {"at": journals.stamp(journals.START_S + second)}
            work = {"type": "WorkUnit", "max_attempts": 2}
            for n in range(second, second + 50):
                batch.append(work | {"work_unit_id": f"u{n}", "task_class": f"class{n % 4}", "risk": 0.1 + n % 3 / 4})
            commit = runtime.submit([("log", json.dumps(event | stamp).encode()) for event in batch])
            if runtime.reader.end("default") >= inputs:
                return runtime.delivered()
            replies = [reply for r in commit for each in r.models for _, reply in journals._replies(each, rng, order)]
            batch = [reply for reply in replies if reply["type"] != "Outcome" or rng.random() < 0.5]


def people(folder, inputs):
    if not (folder / "journal").exists():
        unanswered_log(folder, inputs)
    with journals.reading(folder) as reader:
        manifests = reader.manifests("default")
        print(f"{reader.end('default'):,} inputs\nstep | seconds | CPU seconds")
    # Each end of the period lies just before a checkpoint, so that as much as can be is folded again.
    since, until = (journals.stamp(manifests[len(manifests) * n // 3].time_s) for n in (1, 2))
    for words in (["inbox", "--json"], ["report"], ["report", "--since", since, "--until", until]):
        before, began = os.times(), time.perf_counter()
        subprocess.run(journals.command(*words, "--data-dir", folder), check=True, stdout=subprocess.DEVNULL)
        cpu_s = sum(os.times()[2:4]) - sum(before[2:4])
        print(f"ave {' '.join(words[:2])} | {time.perf_counter() - began:.2f} | {cpu_s:.2f}", flush=True)
    with spawned("serve", "--data-dir", folder, "--clock", "events") as server:
        for path, query in (("inbox", {}), ("report", {}), ("report", {"since": since, "until": until})):
            with timed(server, f"GET /v1/{path} {' '.join(query)}"):
                assert server.get(f"/v1/{path}", **query).status == 200
        print("owed:", server.get("/v1/inbox", limit=1).json["totals"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("ingest", "page", "people"))
    parser.add_argument("--inputs", type=int, default=1_000_000)
    parser.add_argument("--data-dir", type=Path)
    args = parser.parse_args()
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder:
        if args.part == "ingest":
            ingest(Path(folder))
        else:
            {"page": page, "people": people}[args.part](args.data_dir or Path(folder), args.inputs)


if __name__ == "__main__":
    main()
