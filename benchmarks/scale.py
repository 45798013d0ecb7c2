"""Training as rows, sites and distance grow: python benchmarks/scale.py DATA_FOLDER [PART...]

The parts are rows and distance; by default, both. Memory is each process's peak resident
size, which in a local run includes about 250 MB of libraries that the forked processes share.
"""

import asyncio
import gzip
import random
import sys
import tempfile
import threading
import time
from itertools import cycle, islice
from pathlib import Path

from measuring import EVENHAND, print_markdown, timed
from paper_data import DATA_SETS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from deployment import Deployment, evenhand


def dealt(data: Path, name: str, rows: int, sites: int, folder: Path) -> list[Path]:
    """Site files with `rows` in all. The data set is repeated if it has fewer."""
    source = data / "benchmark" / DATA_SETS[name].file
    with (gzip.open if source.suffix == ".gz" else open)(source, "rb") as file:
        header, *lines = file
    random.Random(0).shuffle(lines)
    paths, endless = [folder / f"site-{index}.csv" for index in range(sites)], cycle(lines)
    for path in paths:
        with path.open("wb") as file:
            file.write(header)
            file.writelines(islice(endless, rows // sites))
    return paths


def training(data: Path, name: str, rows: int, sites: int) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        files = dealt(data, name, rows, sites, Path(folder))
        done = timed(
            [*EVENHAND, "train", *files, *DATA_SETS[name].options, "--out", f"{folder}/run"], watch=True
        )
    command, _, coordinator, trustee, *clients = done.processes
    roles = (command, coordinator, trustee, max(clients, key=lambda it: it.resident))
    return [
        f"{name}, {rows:,} rows, {sites} sites",
        f"{done.seconds:.1f} s",
        *(f"{it.cpu:.1f} s, {it.resident:,.0f} MB" for it in roles),
    ]


def rows(data: Path) -> None:
    cases = [
        ("Adult", 32_561, 3),
        ("KDD", 299_285, 3),
        ("KDD", 3_000_000, 3),
        ("Adult", 32_561, 10),
        ("Adult", 32_561, 100),
    ]
    headers = ["`train`", "Wall time", "Command", "Coordinator", "Trustee", "Largest process of sites"]
    print_markdown(headers, [training(data, *case) for case in cases])


class FarAway:
    """A loopback proxy that delays each direction by half the round trip, and counts bytes."""

    def __init__(self, target: str, round_trip: float) -> None:
        self.target, self.delay, self.bytes = target.split(":"), round_trip / 2, [0, 0]
        loop = asyncio.new_event_loop()
        server = loop.run_until_complete(asyncio.start_server(self.carry, "127.0.0.1", 0))
        self.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        threading.Thread(target=loop.run_forever, daemon=True).start()

    async def carry(self, near_in, near_out):
        far_in, far_out = await asyncio.open_connection(*self.target)
        await asyncio.gather(
            self.relay(near_in, far_out, 0), self.relay(far_in, near_out, 1), return_exceptions=True
        )

    async def relay(self, reader, writer, way):
        while chunk := await reader.read(1 << 20):
            self.bytes[way] += len(chunk)
            asyncio.get_running_loop().call_later(self.delay, writer.write, chunk)


def distance(data: Path) -> None:
    import pandas as pd

    table, adult = [], DATA_SETS["Adult"]
    for round_trip in (0, 0.1):
        with tempfile.TemporaryDirectory() as folder:
            files = dealt(data, "Adult", 32_561, 3, Path(folder))
            evenhand("init", *files, *adult.options[:6], "--out", f"{folder}/job.toml")
            deployment = Deployment(
                Path(folder, "federation"), {path.stem: pd.read_csv(path) for path in files}
            )
            deployment.consent(Path(folder, "job.toml"))
            try:
                deployment.start("coordinator").operator("status", "--patience", 60)
                proxies = {
                    it: FarAway(deployment.addresses["coordinator"], round_trip)
                    for it in deployment.everyone[1:]
                }
                for name, proxy in proxies.items():
                    deployment.start(name, options=["--address", proxy.address])
                time.sleep(5)
                start = time.perf_counter()
                deployment.operator("submit", f"{folder}/job.toml", "--out", f"{folder}/run")
                seconds = time.perf_counter() - start
            finally:
                deployment.stop()
        sent, received = (f"{it / 1e6:.1f} MB" for it in proxies["site-0"].bytes)
        table.append([f"{1000 * round_trip:.0f} ms", f"{seconds:.1f} s", sent, received])
    print_markdown(
        ["Round trip to sites and trustee", "`submit` to result", "A site sends", "A site receives"], table
    )


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    parts = {part.__name__: part for part in (rows, distance)}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]).resolve())
