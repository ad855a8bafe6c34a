"""Times Keyprint by turns with its peers, and prints each ratio's median and range as Markdown.

Run it on a quiet Linux machine with two cores free:

    scripts/services python scripts/bench.py --typing FILE --cmu FILE --paper MODEL
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from peers import model, pipeline, study

ROOT = Path(__file__).parents[1]
DEFAULT_MODEL = ROOT / "shared/typeformer/default.onnx"
ONE, OTHER = sorted(os.sched_getaffinity(0))[:2]
BACKLOG_SECONDS = 4

# A measure's name, Keyprint's figure, and the peer's if there is one.
Result = tuple[str, float, float | None]


class Keyprint:
    def __init__(self, folder: str) -> None:
        self.program = f"{folder}/keyprint"
        subprocess.run(["go", "build", "-o", self.program, "./cmd/keyprint"], cwd=ROOT, check=True)

    def command(self, cores: list[int], *arguments: object) -> list[str]:
        return ["taskset", "-c", ",".join(map(str, cores)), self.program, *map(str, arguments)]

    def bench(self, cores: list[int], part: str, *flags: object) -> dict[str, float]:
        command = self.command(cores, "bench", "--json", "--rounds", 1, "--parts", part, *flags)
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stderr)
        return {row["name"]: row["median"] for row in json.loads(done.stdout)["rows"]}

    def runs_per_second(self, placements: list[list[int]], *arguments: object) -> float:
        start = time.perf_counter()
        runs = [subprocess.Popen(self.command(cores, *arguments), stdout=subprocess.DEVNULL) for cores in placements]
        if any(run.wait() for run in runs):
            raise SystemExit(f"keyprint {arguments[0]} failed")
        return len(runs) / (time.perf_counter() - start)


def time_model(keyprint: Keyprint, name: str, path: Path) -> list[Result]:
    """The first result is each side at its best."""
    peer = {batch: model.windows_per_second(path, batch, 0.5) for batch in (1, 64, 32, 8, 16)}
    ours = keyprint.bench([ONE], "model", "--model", path)
    speeds = {row: value for row, value in ours.items() if row.startswith("windows/s")}
    single = max(value for row, value in speeds.items() if row.endswith("batch 1"))
    return [
        (f"{name} model, best batch, windows/s | ONNX Runtime", max(speeds.values()), max(peer.values())),
        (f"{name} model, batch 1, windows/s | ONNX Runtime", single, peer[1]),
        *((f"{name} model, {row} | ", value, None) for row, value in ours.items() if not row.endswith("batch 1")),
    ]


def time_files(keyprint: Keyprint, typing: Path, our_model: float, peer_model: float) -> Iterator[Result]:
    windows = subprocess.run(keyprint.command([ONE], "embed", typing), capture_output=True).stdout.count(b"\n")
    for command, beside, speed in [("embed", "ONNX Runtime", peer_model), ("replay", "our model", our_model)]:
        one, two, apart = (
            windows * keyprint.runs_per_second(placements, command, typing)
            for placements in ([[ONE]], [[ONE, OTHER]], [[ONE], [OTHER]])
        )
        yield f"`{command}`, one core, windows/s | {beside}, bare", one, speed
        yield f"`{command}`, two cores, windows/s | two one-core runs", two, apart


def time_pipeline(keyprint: Keyprint, peer_model: float) -> Iterator[Result]:
    broker, url = os.environ["TEST_KAFKA"], os.environ["TEST_REDIS"]
    for name, flags in [("embedded", []), ("Kafka", ["--scratch-kafka", broker, "--scratch-redis", url])]:
        ours = keyprint.bench([ONE, OTHER], "ingest,delay,phrase", "--period", "3s", *flags)
        yield f"ingest, {name}, requests/s | bare handler", ours["requests/s, ingest"], ours["requests/s, bare handler"]
        yield from ((f"{name}: {row} | ", value, None) for row, value in ours.items() if "p99" in row or "capa" in row)
        drained = keyprint.bench([ONE, OTHER], "drain", "--period", f"{BACKLOG_SECONDS}s", *flags)["drain, windows/s"]
        yield f"drain, {name}, windows/s | ONNX Runtime, bare, one core", drained, peer_model
    peer = max(pipeline.drain(broker, url, DEFAULT_MODEL, 6000 * BACKLOG_SECONDS, threads) for threads in (1, 2))
    yield "drain, Kafka, windows/s | Python pipeline", drained, peer


def time_round(keyprint: Keyprint, arguments: argparse.Namespace) -> Iterator[Result]:
    os.sched_setaffinity(0, [ONE])
    default = time_model(keyprint, "default", DEFAULT_MODEL)
    yield from default
    _, our_model, peer_model = default[0]
    assert peer_model is not None
    if arguments.typing:
        yield from time_files(keyprint, arguments.typing, our_model, peer_model)
    if arguments.paper:
        yield from time_model(keyprint, "`paper`", arguments.paper)[:2]
    if arguments.cmu:
        rows = study.read(arguments.cmu)
        assert len(study.clean(rows)[1]) == 13, "SciPy must do the same 13 rounds"
        ours = keyprint.bench([ONE], "study", "--cmu", arguments.cmu)["studies/s"]
        yield "ellipsoid study, runs/s | SciPy", ours, model.rate(lambda: study.clean(rows), 1)
    os.sched_setaffinity(0, [ONE, OTHER])
    if "TEST_KAFKA" in os.environ:
        yield from time_pipeline(keyprint, peer_model)


def spread(values: list[float], style: str) -> str:
    return f"{statistics.median(values):{style}} ({min(values):{style}} to {max(values):{style}})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--typing", type=Path, help="a keystroke file of about a million keys, all vouched or enrolled")
    parser.add_argument("--cmu", type=Path, help="the CMU benchmark's file")
    parser.add_argument("--paper", type=Path, help="a model of the paper preset")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    rounds: dict[str, list[tuple[float, float | None]]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        keyprint = Keyprint(folder)
        if "TEST_KAFKA" in os.environ:
            list(time_pipeline(keyprint, 0))  # The broker is slow until Java has compiled it.
        for _ in range(arguments.rounds):
            for name, ours, peer in time_round(keyprint, arguments):
                rounds[name].append((ours, peer))

    print("| Measure | Beside | Keyprint | Peer | Ratio |\n|---|---|---|---|---|")
    for name, pairs in rounds.items():
        figures, compared = [ours for ours, _ in pairs], [(ours, peer) for ours, peer in pairs if peer]
        style = ",.0f" if max(figures) >= 100 else ".1f"
        if not compared:
            print(f"| {name} | {spread(figures, style)} | | |")
            continue
        medians = (f"{statistics.median(side):{style}}" for side in zip(*compared, strict=True))
        print(f"| {name} | {' | '.join(medians)} | {spread([ours / peer for ours, peer in compared], '.2f')} |")


if __name__ == "__main__":
    main()
