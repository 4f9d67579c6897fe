"""Studies through Make, in several processes and on a cluster."""

import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

# Records each epoch of each run, and blocks once in the second run, until its worker is killed.
STALLING_MODEL = """
import os, time
from pathlib import Path
from here_gluon.models.baselines.arch import Arch1

class Stalling(Arch1):
    def initialize_parameters(self, seed, contexts):
        self.seed = seed
        super().initialize_parameters(seed, contexts)

    def stopping_policy(self, history, settings, steps):
        if (self.seed, len(history)) == (1, 2) and not Path("stalled").exists():
            Path("temporary").write_text(str(os.getppid()))
            Path("temporary").rename("stalled")
            time.sleep(600)
        with open("epochs", "a") as file:
            file.write(f"{self.seed}.{len(history)} ")
        return super().stopping_policy(history, settings, steps)
"""


def wait_until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_make_with_two_jobs_and_special_paths_gives_the_metrics_of_one_process(study, shared_study, run_make):
    special = study.data.with_name("我的 语料 it's $HOME; `id` (1)")
    variables = study.build_variables(models="here,w2vm", jobs=2, data=special, out=study.output_directory / "结果 一")
    vectors = shlex.quote(f"vectors={study.data.rename(special) / 'vectors.txt'}")
    variables["set"] = f'{vectors} roots=["t0", "t1", "t2", "t3"]'
    process = run_make("reproduce", **variables, older_code=1)
    study.output_directory = variables["out"]
    assert (process.returncode, process.stdout) == (0, f"{study.output_directory / 'report.html'}\n"), process.stderr
    assert "2 runs, 0 done and 2 to do" in process.stderr and "Runs at a time: 2" in process.stderr
    assert re.search("HERE .* GB", process.stderr)
    assert study.read_table("table4") == [row | {"corpus": special.name} for row in shared_study.read_table("table4")]


def test_an_error_through_make_has_no_traceback(run_make, tmp_path):
    process = run_make("report", out=tmp_path)
    assert process.returncode and "holds no study" in process.stderr and "Traceback" not in process.stderr


def test_a_cluster_survives_a_lost_worker_and_redoes_nothing(study, tmp_path, monkeypatch, no_plots):
    from distributed import LocalCluster

    (tmp_path / "stalling.py").write_text(STALLING_MODEL)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    with ExitStack() as stack:
        caller = stack.enter_context(ThreadPoolExecutor(1))
        cluster = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", protocol="tcp")
        address = stack.enter_context(cluster).scheduler_address
        command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--nthreads=1", "--no-nanny"]
        command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", f"--local-directory={tmp_path}"]
        workers = {}
        for _ in range(2):
            worker = stack.enter_context(subprocess.Popen(command))
            stack.callback(worker.kill)
            workers[worker.pid] = worker
        wait_until(lambda: len(cluster.scheduler.workers) == 2)

        def kill_worker():
            wait_until(lambda: (tmp_path / "stalled").exists() and study.get_modification_times("runs/*/result.json"))
            modification_times = study.get_modification_times("runs/*/result.json")
            workers[int((tmp_path / "stalled").read_text())].kill()
            return modification_times

        kill_future = caller.submit(kill_worker)
        study.run_target("reproduce", models="stalling:Stalling", seeds=2, set="epochs=2", scheduler=address)
        assert kill_future.result().items() <= study.get_modification_times().items()
        assert sum(worker.poll() is None for worker in workers.values()) == 1

    assert sorted((tmp_path / "epochs").read_text().split()) == ["0.1", "0.2", "1.1", "1.2"]
    stalled = study.store.get_run_directory(study.get_run_keys()["stalling:Stalling"][1])
    assert "Resuming at epoch 2" in (stalled / "log.txt").read_text()
    assert study.read_table("table2")[0]["Seeds"] == "2"
