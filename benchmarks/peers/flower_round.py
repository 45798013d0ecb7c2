"""Median seconds of a round on a SuperLink and three SuperNodes, on loopback and without TLS."""

import json
import os
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def main():
    probes = [socket.create_server(("127.0.0.1", 0)) for _ in range(4)]
    link, *nodes = (str(probe.getsockname()[1]) for probe in probes)
    for probe in probes:
        probe.close()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(
            FLWR_HOME=home,
            FLWR_DISABLE_RUNTIME_DEPENDENCY_INSTALLATION="1",
            PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        )
        connection = f'[superlink]\ndefault = "a"\n[superlink.a]\naddress = "127.0.0.1:{link}"\n'
        Path(home, "config.toml").write_text(connection + "insecure = true\n")
        commands = [["flower-superlink", "--port", link]]
        commands += [
            ["flower-supernode", "--superlink", f"127.0.0.1:{link}", "--port", port] for port in nodes
        ]
        services = []
        try:
            for command in commands:
                words = [*command, "--insecure", "--host", "127.0.0.1"]
                services.append(subprocess.Popen(words, stdout=sys.stderr, start_new_session=True))
                time.sleep(4)
            out, app = Path(home, "seconds.json"), Path(__file__).with_name("flower_app")
            run = ["flwr", "run", app, "--stream", "--run-config", f'out="{out}"']
            subprocess.run(run, stdout=sys.stderr, check=True, timeout=300)
            print(statistics.median(json.loads(out.read_text())))
        finally:
            for service in services:
                os.killpg(service.pid, signal.SIGKILL)


if __name__ == "__main__":
    main()
