"""Times HTTP ingest, small and large, and the dashboard on a long journal.

    python -m benchmarks.web ingest
    python -m benchmarks.web page [--inputs 1000000] [--data-dir DIR]

Each runs `ave serve` as its own process, and reads that process's CPU time from its metrics. `ingest` sets it beside
the embedded runtime called directly with the same batches. `page` builds its journal unless DIR already holds one.
"""

import argparse
import http.client
import itertools
import os
import re
import statistics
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


def post_all(url, batches):
    """The seconds that each request took, on one connection."""
    waits = []
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        for batch in batches:
            body, began = b"\n".join(text for _, text in batch), time.perf_counter()
            connection.request("POST", "/v1/events", body, {"Content-Type": "application/x-ndjson"})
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
            post_all(server.url, warm)
            cpu_s, began = server_cpu_s(server), time.perf_counter()
            with ThreadPoolExecutor(clients) as threads:
                waits = list(itertools.chain(*threads.map(partial(post_all, server.url), lanes)))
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
            tab.goto(server.url + "?span=all")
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("ingest", "page"))
    parser.add_argument("--inputs", type=int, default=1_000_000)
    parser.add_argument("--data-dir", type=Path)
    args = parser.parse_args()
    print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory() as folder:
        if args.part == "ingest":
            ingest(Path(folder))
        else:
            page(args.data_dir or Path(folder), args.inputs)


if __name__ == "__main__":
    main()
