"""Runs commands that die by SIGKILL at a chosen event: a training step, or a change to a file.

Each line of input is a JSON job, answered by one line. Each job gets a fork, so that the imports are paid for once.
"""

import json
import os
import signal
import sys

import gensim.models  # noqa: F401

import here_gluon.runtime.nlp  # noqa: F401
from here_gluon import cli
from here_gluon.text import word2vec
from here_gluon.training import loop, run  # noqa: F401
from here_gluon.training.optimizer import Optimizer

loop.CHECKPOINT_SECONDS = word2vec.CHECKPOINT_SECONDS = -1  # At every chance, whatever the clock says.
loop.LOSS_CHECK_INTERVAL = 3


def run_job(job, report):
    events = 0

    def record_event(event_type, path=""):
        nonlocal events
        os.write(report, (json.dumps([event_type, str(path)]) + "\n").encode())
        if events == job["kill_at"]:
            os.kill(os.getpid(), signal.SIGKILL)
        events += 1

    def audit_file_event(name, arguments):
        writes = name == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or name in ("os.rename", "shutil.rmtree")) and str(arguments[0]).startswith(job["directory"]):
            record_event(name, arguments[0])

    step = Optimizer.step
    Optimizer.step = lambda *arguments: record_event("step") or step(*arguments)
    os.environ["HERE_GLUON_CACHE"] = job["cache"]
    sys.addaudithook(audit_file_event)
    return cli.main(job["arguments"])


for line in sys.stdin:
    read_descriptor, write_descriptor = os.pipe()
    if not (child := os.fork()):
        signal.alarm(300)
        os._exit(run_job(json.loads(line), write_descriptor))
    os.close(write_descriptor)
    with os.fdopen(read_descriptor) as pipe:
        events = list(map(json.loads, pipe))
    print(json.dumps([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), events]), flush=True)
