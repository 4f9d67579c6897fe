import struct

import pytest
from tensorboardX.proto.event_pb2 import Event

from here_gluon.reproduce.execution.curves import open_curve_writer
from here_gluon.reproduce.store import Store


def read_scalars(directory):
    """Decode TFRecords: a length, its checksum, the event, and its checksum."""
    (path,) = directory.rglob("events.out.tfevents.*")
    data = path.read_bytes()
    scalars = []
    while data:
        (length,) = struct.unpack_from("<Q", data)
        event = Event.FromString(data[12 : 12 + length])
        scalars += [(value.tag, event.step, value.simple_value) for value in event.summary.value]
        data = data[16 + length :]
    return scalars


def test_a_study_writes_each_trained_runs_history(shared_study):
    (record,) = shared_study.store.load_result(shared_study.get_run_keys()["here"][0]).history
    actual = {tag: value for tag, step, value in read_scalars(shared_study.store.tensorboard_directory) if step == 1}
    assert actual == pytest.approx({name: value for name, value in record.items() if name != "epoch"})


def test_a_resumed_run_has_each_epoch_once(tmp_path):
    history = [{"epoch": epoch, "loss": epoch / 2, "valid_F1": None} for epoch in (1, 2, 3)]
    for epoch_counts in ([1], [2, 3]):
        with open_curve_writer(Store(tmp_path), "../HERE w/o dag", "key") as write_history:
            for epoch_count in epoch_counts:
                write_history(history[:epoch_count])
    assert read_scalars(tmp_path / "tensorboard" / "HERE-w-o-dag") == [
        ("loss", 1, 0.5),
        ("loss", 2, 1),
        ("loss", 3, 1.5),
    ]
