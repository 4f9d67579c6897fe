import re
from types import SimpleNamespace

import pytest

from here_gluon.models.stopping import check_early_stopping
from here_gluon.reproduce.execution import estimate, profiling
from here_gluon.reproduce.execution.estimate import EtaEstimator, choose_process_count, compute_makespan, get_cost_key
from here_gluon.reproduce.execution.profiling import RunCost
from here_gluon.settings import ModelSettings

GB = 10**9


def create_job(model, seed, stored_seconds=None):
    return SimpleNamespace(
        run=SimpleNamespace(model=model, model_settings={}, key=f"{model}-{seed}"),
        variant_label=model,
        is_trained=lambda: False,
        is_done=lambda: True,
        store=SimpleNamespace(
            is_finished=lambda key: True,
            load_result=lambda key: SimpleNamespace(total_seconds=stored_seconds, history=[{}] * 10),
        ),
    )


def create_cost(epoch_seconds, memory_bytes=GB):
    return RunCost(0, epoch_seconds, 0, 10, 20, memory_bytes)


def test_the_makespan_follows_the_order_of_the_jobs():
    assert compute_makespan([1, 1, 4], 2) == 5 and compute_makespan([4, 1, 1], 2) == 4


@pytest.mark.parametrize(
    ("costs", "available_bytes", "expected"),
    [
        ([create_cost(10)] * 8, 100 * GB, 4),
        ([create_cost(10)] * 7 + [create_cost(10, 3 * GB)], 10 * GB, 2),
        ([create_cost(10)] * 8, GB // 2, 1),
        ([create_cost(100), create_cost(1), create_cost(1)], 100 * GB, 1),
        ([create_cost(0.1)] * 8, 100 * GB, 1),
        ([create_cost(10)] * 7 + [None], 100 * GB, 1),
    ],
    ids=["cores", "memory", "too little memory", "one long run", "short runs", "unknown memory"],
)
def test_the_default_process_count(costs, available_bytes, expected):
    jobs = [create_job(f"model{index}", 0) for index in range(len(costs))]
    cost_table = dict(zip(map(get_cost_key, jobs), costs, strict=True))
    assert choose_process_count(jobs, cost_table, 4, available_bytes) == expected


def test_each_model_has_its_own_estimate_until_a_run_replaces_it(monkeypatch):
    monkeypatch.setattr(estimate, "time", SimpleNamespace(monotonic=lambda: 0))
    jobs = [create_job(model, seed, stored_seconds=30) for seed in range(2) for model in ("fast", "slow", "untimed")]
    costs = dict(zip(map(get_cost_key, jobs), [create_cost(1), create_cost(100), None], strict=False))
    estimator = EtaEstimator(jobs, costs, 1)
    assert estimator.estimate_remaining_seconds() == 2020 and estimator.estimate_remaining_seconds(True) == 4040
    assert "plus untimed" in estimator.format_summary()
    estimator.record_finished_job(jobs[0])
    slowdown = (40.4 + 30) / (40.4 + 10)  # The prior is 2% of the total; the run took 30 s instead of 10.
    assert estimator.estimate_remaining_seconds() == pytest.approx(30 + 2000 * slowdown)
    estimator.record_finished_job(jobs[2])
    assert estimator.estimate_remaining_seconds() == pytest.approx(60 + 2000 * slowdown)
    assert "untimed" not in estimator.format_remaining_time()


@pytest.mark.parametrize(("epochs", "best_epoch", "expected"), [(None, 5, 8), (None, 2**31, 20), (4, 5, 4)])
def test_the_epoch_count_follows_the_stopping_policy(epochs, best_epoch, expected):
    model = SimpleNamespace(settings=ModelSettings(epochs=epochs), stopping_policy=check_early_stopping)
    assert profiling.count_epochs(model, 1000, best_epoch) == expected


def test_a_study_prints_each_models_cost_first_and_profiling_changes_no_result(study, shared_study, caplog, no_plots):
    caplog.set_level("INFO", "here_gluon")
    study.run_target("reproduce", track_progress=True, models="here,w2vm")
    summary, progress = caplog.text.split("Starting HERE, seed 0")
    assert re.search(r"HERE +1 +[\d.:]+( s)? +1 \(1\) .* GB\nW2VM +1 +- +- .* GB\nEstimate: about", summary)
    assert re.search(r"\[1/2\] HERE, seed 0 is done; about .* to go", progress)
    assert study.read_table("table4") == shared_study.read_table("table4")
