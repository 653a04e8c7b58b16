import json
import os
import signal
import socket
import subprocess
import sys

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from lightdata.errors import LumifarmError
from lightdata.filesystem import TEMPORARY_PREFIX
from tests.conftest import REPO
from tests.trainer.files import flip_low_bit
from tests.trainer.loop.toy import DEFAULTS, Config, Network, ToyTask, train_toy
from trainer.loop import tensor_files
from trainer.loop.checkpoint import Run
from trainer.loop.dataloader import RankBatchDataset
from trainer.loop.distributed import select_device
from trainer.loop.engine import train
from trainer.loop.optimizer import get_learning_rate_factor
from trainer.loop.seeds import sample_noise, sample_rng


def assert_same_state(first, second, tolerance=0.0):
    first, second = Run.open(first, "toy"), Run.open(second, "toy")
    assert first.step == second.step
    for name in ("weights", "ema", "optimizer"):
        tensors = [dict(run.iter_checkpoint_tensors(name)) for run in (first, second)]
        torch.testing.assert_close(*tensors, atol=tolerance, rtol=0)


def read_scalars(path):
    events = EventAccumulator(str(path / "tensorboard")).Reload()
    return {
        tag: {event.step: event.value for event in events.Scalars(tag)}
        for tag in events.Tags()["scalars"]
    }


@pytest.fixture(scope="module")
def uninterrupted_run(tmp_path_factory):
    return train_toy(tmp_path_factory.mktemp("uninterrupted")).path


def test_loop_equals_plain_adamw_with_ema(uninterrupted_run):
    task = ToyTask()
    trained = {name: p for name, p in task.model.named_parameters() if p.requires_grad}
    optimizer = torch.optim.AdamW(trained.values(), weight_decay=0.01)
    average = {}
    for step, factor in enumerate([0.5, 1, 1, 0.936362, 0.7625, 0.525]):
        assert get_learning_rate_factor(DEFAULTS, step) == pytest.approx(factor, abs=1e-6)
        points = torch.stack([task.samples[8 * step + i] for i in range(8)])
        optimizer.zero_grad()
        ((task.model(points) - points.sum(1)) ** 2).mean().backward()
        torch.nn.utils.clip_grad_norm_(trained.values(), 0.5)
        optimizer.param_groups[0]["lr"] = 0.02 * factor
        optimizer.step()
        for name, weight in trained.items():
            average[name] = (average[name] + weight) / 2 if step >= 2 else weight.clone()
    run = Run.open(uninterrupted_run, "toy")
    torch.testing.assert_close(run.read_weights(ema=False), trained)
    torch.testing.assert_close(run.read_weights(), average)


def test_resumed_run_equals_uninterrupted_run(tmp_path, uninterrupted_run):
    for steps in (1, 3, 6, 6):
        train_toy(tmp_path, steps=steps, validate_every=0)
    assert_same_state(tmp_path, uninterrupted_run)


def test_checkpoints_have_default_file_permissions(uninterrupted_run):
    modes = {path.stat().st_mode for path in uninterrupted_run.glob("checkpoints/*/*")}
    assert modes == {(uninterrupted_run / "run.json").stat().st_mode}


def test_gradient_accumulation_does_not_change_the_state(tmp_path, uninterrupted_run):
    train_toy(tmp_path, micro_batch=3)
    assert_same_state(tmp_path, uninterrupted_run, 1e-6)


def test_bf16_computes_in_half_and_keeps_full_weights(tmp_path, uninterrupted_run):
    half = train_toy(tmp_path, precision="bf16").read_weights()["head.weight"]
    full = Run.open(uninterrupted_run, "toy").read_weights()["head.weight"]
    assert half.dtype == torch.float32
    assert 0 < (half - full).abs().max() < 0.01


def test_sigterm_saves_and_the_run_resumes_exactly(tmp_path, uninterrupted_run):
    handler = signal.getsignal(signal.SIGTERM)
    with pytest.raises(LumifarmError, match="saved at step 3"):
        train_toy(tmp_path, ToyTask(signal_at=17))
    assert signal.getsignal(signal.SIGTERM) == handler
    train_toy(tmp_path)
    assert_same_state(tmp_path, uninterrupted_run)


def test_non_finite_loss_stops_and_preserves_the_checkpoint(tmp_path, uninterrupted_run):
    with pytest.raises(
        LumifarmError, match=r"loss is not finite at step 4 \(samples 24 to 31\).*2"
    ):
        train_toy(tmp_path, ToyTask(nan_at=3))
    train_toy(tmp_path)
    assert_same_state(tmp_path, uninterrupted_run)


def test_failed_save_preserves_the_previous_checkpoint(tmp_path, uninterrupted_run, monkeypatch):
    train_toy(tmp_path, steps=2, keep_checkpoints=1)

    def raise_disk_full(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError("No space left on device")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(tensor_files, "save_file", raise_disk_full)
        train_toy(tmp_path, keep_checkpoints=1)
    train_toy(tmp_path, keep_checkpoints=2)
    assert_same_state(tmp_path, uninterrupted_run)
    names = sorted(path.name for path in (tmp_path / "checkpoints").iterdir())
    assert names == ["step-00000004", "step-00000006"]
    assert {path.suffix for path in tmp_path.glob("checkpoints/*/*")} == {".safetensors"}


def test_save_removes_the_temporary_directories_of_a_killed_job(tmp_path):
    train_toy(tmp_path, steps=2)
    for name in (f"{TEMPORARY_PREFIX}killed", ".draft"):
        (tmp_path / "checkpoints" / name).mkdir()
        (tmp_path / "checkpoints" / name / "weights.safetensors").write_bytes(b"partial")
    train_toy(tmp_path, steps=4)
    assert not list(tmp_path.glob("checkpoints/.*"))


def test_tensorboard_has_means_and_ema_validation(uninterrupted_run):
    logged = read_scalars(uninterrupted_run)
    assert logged["number"] == {2: 7.5, 4: 23.5, 6: 39.5}
    model = ToyTask().model
    Run.open(uninterrupted_run, "toy").load_weights(model)
    assert logged["validation/at_ones"][6] == pytest.approx(model(torch.ones(1, 3)).item())
    image = (
        EventAccumulator(str(uninterrupted_run / "tensorboard"))
        .Reload()
        .Images("validation/gray")[0]
    )
    assert (image.width, image.height) == (6, 4)


def test_worker_gives_the_same_samples_and_a_one_line_error(tmp_path, uninterrupted_run):
    with pytest.raises(LumifarmError, match=r"^sample 35 is damaged$"):
        train_toy(tmp_path, ToyTask(unreadable=35), workers=1)
    train_toy(tmp_path)
    assert_same_state(tmp_path, uninterrupted_run)


@pytest.fixture(scope="module")
def two_ranks(tmp_path_factory):
    """One launch of two CPU ranks runs every job, since starting them is the slow part."""
    root = tmp_path_factory.mktemp("ranks")
    jobs = []
    for strategy in ("ddp", "fsdp"):
        train_toy(root / f"{strategy}-grown", steps=3)
        jobs += [
            {"out": str(root / strategy), "strategy": strategy, "micro_batch": 3},
            {"out": str(root / f"{strategy}-grown"), "strategy": strategy},
            {"out": str(root / f"{strategy}-stopped"), "strategy": strategy, "signal_at": 23},
            {"out": str(root / f"{strategy}-bf16"), "strategy": strategy, "precision": "bf16"},
        ]
    with socket.socket() as port_socket:
        port_socket.bind(("127.0.0.1", 0))
        port = port_socket.getsockname()[1]
    environment = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": "lo"}
    environment |= {"WORLD_SIZE": "2", "OMP_NUM_THREADS": "1"}
    ranks = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.trainer.loop.toy", json.dumps(jobs)],
            env=os.environ | environment | {"RANK": rank, "LOCAL_RANK": rank},
            cwd=REPO,
        )
        for rank in "01"
    ]
    try:
        assert [rank.wait(600) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    return root


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
@pytest.mark.parametrize("strategy", ["ddp", "fsdp"])
def test_two_ranks_match_one_and_resume_either_way(two_ranks, uninterrupted_run, strategy):
    assert_same_state(two_ranks / strategy, uninterrupted_run, 1e-6)
    assert_same_state(two_ranks / f"{strategy}-grown", uninterrupted_run, 1e-6)
    assert_same_state(two_ranks / f"{strategy}-bf16", uninterrupted_run, 0.02)
    for name in ("loss", "number", "late", "gradient_norm", "validation/at_ones"):
        assert read_scalars(two_ranks / strategy)[name] == pytest.approx(
            read_scalars(uninterrupted_run)[name], 1e-4
        )
    stopped = two_ranks / f"{strategy}-stopped"  # Only the second rank got the signal.
    assert Run.open(stopped, "toy").step == 3
    train_toy(stopped)
    assert_same_state(stopped, uninterrupted_run, 1e-6)


def test_batch_size_must_be_divisible_by_world_size():
    with pytest.raises(LumifarmError, match="not divisible among 3"):
        RankBatchDataset(ToyTask().samples, DEFAULTS, 0, 3)


def test_run_rejects_other_settings_data_and_kinds(tmp_path):
    train_toy(tmp_path, steps=1)
    before = (tmp_path / "run.json").read_bytes()
    with pytest.raises(LumifarmError, match=r"train.learning_rate = 0.02, not 0.5"):
        train_toy(tmp_path, learning_rate=0.5)
    with pytest.raises(LumifarmError, match="input"):
        Run.start(tmp_path, "toy", Config(DEFAULTS), inputs={"data": ["other"]})
    with pytest.raises(LumifarmError, match="is a toy run, not a lumictrl run"):
        Run.start(tmp_path, "lumictrl", Config(DEFAULTS))
    assert (tmp_path / "run.json").read_bytes() == before


def test_run_from_before_a_setting_existed_resumes(tmp_path, uninterrupted_run):
    record = train_toy(tmp_path, steps=2).path / "run.json"
    stored = json.loads(record.read_text())
    del stored["config"]["train"]["weight_decay"]
    record.write_text(json.dumps(stored))
    train_toy(tmp_path)
    assert_same_state(tmp_path, uninterrupted_run)


def test_out_of_memory_error_names_the_setting(tmp_path, monkeypatch):
    def raise_out_of_memory(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has")

    monkeypatch.setattr(ToyTask, "loss", raise_out_of_memory)
    with pytest.raises(LumifarmError, match=r"out of memory.*train\.micro_batch"):
        train_toy(tmp_path)


def test_mps_device_is_not_selected(monkeypatch):
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("mps"))
    assert select_device().type == "cpu"


def test_run_without_a_checkpoint_can_restart(tmp_path):
    Run.start(tmp_path, "toy", Config(DEFAULTS)).save_tensors("prompt", {"a": torch.ones(1)})
    assert Run.start(tmp_path, "toy", Config(DEFAULTS)).load_tensors("prompt")["a"] == 1
    with pytest.raises(LumifarmError, match="no checkpoint yet"):
        Run.open(tmp_path, "toy").read_weights()
    assert not train_toy(tmp_path, seed=1).has_tensors("prompt")


def test_directories_in_use_are_rejected(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    with pytest.raises(LumifarmError, match="not empty and is not a run"):
        train_toy(tmp_path)
    run = train_toy(tmp_path / "run", steps=1)
    with run.acquire_lock(), pytest.raises(LumifarmError, match="another job"):
        train_toy(run.path)
    slow_run = Run.start(tmp_path / "shared", "toy", Config(DEFAULTS))
    train_toy(slow_run.path, steps=1, seed=1)
    with pytest.raises(LumifarmError, match="another job started"):
        train(ToyTask(), slow_run, DEFAULTS)


def test_damaged_mismatched_and_newer_runs_are_reported(tmp_path):
    run = train_toy(tmp_path, steps=1)
    other = Network()
    other.head = torch.nn.Linear(5, 2)
    with pytest.raises(LumifarmError, match=r"does not match the model at head\.bias"):
        run.load_weights(other)
    (tmp_path / "checkpoints/step-00000001/ema.safetensors").write_bytes(b"cut short")
    with pytest.raises(LumifarmError, match=r"ema\.safetensors is missing or damaged"):
        run.read_weights()
    record = tmp_path / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 2}))
    with pytest.raises(LumifarmError, match="newer Lumifarm"):
        Run.open(tmp_path, "toy")


@pytest.mark.parametrize("name", ["weights", "ema", "optimizer"])
def test_one_changed_bit_in_a_checkpoint_stops_resuming(tmp_path, name):
    flip_low_bit(train_toy(tmp_path, steps=1).get_latest_checkpoint() / f"{name}.safetensors")
    with pytest.raises(LumifarmError, match=rf"{name}\.safetensors .* does not match its checksum"):
        train_toy(tmp_path)


def test_constants_of_any_dtype_are_verified(tmp_path):
    run = Run.start(tmp_path, "toy", Config(DEFAULTS))
    tensors = {
        "mask": torch.eye(3).bool()[:, 0],
        "scalar": torch.tensor(2.0, dtype=torch.bfloat16),
        "empty": torch.ones(0),
    }
    run.save_tensors("constants", tensors)
    torch.testing.assert_close(run.load_tensors("constants"), tensors)
    flip_low_bit(tmp_path / "constants.safetensors")
    with pytest.raises(LumifarmError, match="does not match its checksum"):
        run.load_tensors("constants")


def test_deleted_ema_file_is_an_error(tmp_path):
    run = train_toy(tmp_path / "averaged", steps=1)
    (run.get_latest_checkpoint() / "ema.safetensors").unlink()
    with pytest.raises(LumifarmError, match=r"ema\.safetensors is missing"):
        run.read_weights()
    run = train_toy(tmp_path / "raw", steps=1, ema_decay=0.0)
    torch.testing.assert_close(run.read_weights(), run.read_weights(ema=False))


def test_randomness_depends_only_on_seed_number_and_stream():
    keys = [(0, 0, ""), (0, 1, ""), (1, 0, ""), (0, 0, "a"), (0, 97, ""), (2**32, 0, "")]
    assert len({sample_rng(*key).random() for key in keys}) == len(keys)
    noise = sample_noise(3, 4, (100, 100))
    assert torch.equal(noise, sample_noise(3, 4, (100, 100)))
    assert (noise.mean().item(), noise.std().item()) == pytest.approx((0, 1), abs=0.03)
