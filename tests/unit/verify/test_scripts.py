"""The scripts of the test pods, run here with stand-ins for the programs that they start."""

import os
import subprocess
import sys

import pytest
from ansible_collections.gpuready.k8s.plugins.module_utils._verify import gpus, logs, scripts
from ansible_collections.gpuready.k8s.plugins.module_utils._verify.runner import Ending

from tests.sandbox.processes import free_port
from tests.sandbox.smi import query

VLLM = f"""#!{sys.executable}
import http.server, json, sys
if sys.argv[2] == "absent":
    sys.exit("OSError: absent is not a valid model")
class Handler(http.server.BaseHTTPRequestHandler):
    def answer(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())
    def do_GET(self):
        self.answer({{"data": [{{"id": sys.argv[2]}}]}})
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer({{"choices": [{{"text": "Paris, says " + asked["model"]}}]}})
http.server.HTTPServer((sys.argv[4], int(sys.argv[6])), Handler).serve_forever()
"""


@pytest.fixture
def run(tmp_path):
    def start(command, programs, **variables):
        for name, text in programs.items():
            (tmp_path / name).write_text(text)
            (tmp_path / name).chmod(0o700)
        environment = {"PATH": f"{tmp_path}:{os.defpath}", **variables}
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        done = subprocess.run(command, env=environment, text=True, timeout=120, check=False, **output)
        return Ending(done.returncode, done.stdout)

    return start


@pytest.mark.parametrize(
    ("model", "state", "says"), [("m", "passed", "Paris, says m"), ("absent", "failed", "not a valid")]
)
def test_vllm_is_started_asked_and_stopped(run, model, state, says):
    ending = run([sys.executable, "-c", scripts.VLLM, model], {"vllm": VLLM}, CHECK_PORT=str(free_port()))
    result = logs.read_vllm(ending, model)
    assert (result.state, says in result.detail) == (state, True)


def test_health_reads_again_after_a_slowdown_and_says_when_the_driver_is_not_there(run, tmp_path):
    assert run(["sh", "-c", scripts.HEALTH], {}).exit_code == 127
    (tmp_path / "first").write_text(query([{"clocks_event_reason_hw_slowdown": "Active"}]))
    (tmp_path / "later").write_text(query([{}]))
    program = f'#!/bin/sh\ncd {tmp_path}\n[ "$1" = -q ] || exit 3\ncat first\ncp later first'
    assert gpus.read_health(run(["sh", "-c", scripts.HEALTH], {"nvidia-smi": program}), 1).state == "passed"


def test_nccl_gets_the_fabrics_environment_or_says_what_the_image_lacks(run, tmp_path):
    command = ["bash", "-c", scripts.NCCL_ALONE, "bash", "-g", "8"]
    assert run(command, {}) == Ending(127, "The image has no all_reduce_perf.\n")
    programs = {"all_reduce_perf_mpi": '#!/bin/sh\necho "$NCCL_NET $*"', "profile": "export NCCL_NET=fast"}
    assert run(command, programs, ENVIRONMENT_SCRIPTS=str(tmp_path / "profile")) == Ending(0, "fast -g 8\n")
