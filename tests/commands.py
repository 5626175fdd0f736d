"""Runs the commands in processes of their own."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent


def start(*words, module="jaxevo.train", cwd=ROOT, **environment):
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, words)],
        cwd=cwd,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def two_processes(*words, **keys):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        coordinator = f"coordinator=127.0.0.1:{probe.getsockname()[1]}"
    words = *words, coordinator, "processes=2"
    return [start(*words, f"process={i}", **keys) for i in range(2)]


def output_of(process, timeout_s=240):
    try:
        return process.communicate(timeout=timeout_s)[0]
    finally:
        process.kill()


def finish(process, status=0):
    output = output_of(process)
    assert process.returncode == status, output
    return output


def wait_for(condition, *processes):
    while not condition():
        for process in processes:
            assert process.poll() is None, process.communicate()[0]
        time.sleep(0.01)
