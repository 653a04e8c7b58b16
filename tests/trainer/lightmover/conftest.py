import pytest

torch = pytest.importorskip("torch")

from tests.support.synthetic import write_dataset  # noqa: E402
from tests.trainer.lightmover.helpers import save_hub_pipeline, train_tiny  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def single_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def shards(tmp_path_factory):
    """Shots 1 and 5 are held out; 2 and 5 move props."""
    directory = tmp_path_factory.mktemp("données à part") / "shards"
    return write_dataset(directory, shots=6, resolution=64, prop_shots=(2, 5))


@pytest.fixture(scope="session")
def hub_pipeline(tmp_path_factory):
    return save_hub_pipeline(tmp_path_factory.mktemp("wan"))


@pytest.fixture(scope="session")
def learned_run(shards, tmp_path_factory):
    """A reduced `tiny` run, trained just long enough to follow its controls."""
    settings = ["train.batch_size=8", "train.learning_rate=0.005", "train.warmup_steps=10"]
    settings += ["train.decay_steps=250", "train.ema_decay=0.9", "counts.freeze_step=20"]
    return train_tiny(shards, tmp_path_factory.mktemp("learned") / "run", 250, *settings)
