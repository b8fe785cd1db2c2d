import pytest

from tests.trainers.qwen_checkpoints import prepare


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    """A checkpoint folder for each family whose tokenizer is not built in."""
    prepare(folder := tmp_path_factory.mktemp("stand-ins"), ["qwen3.5", "qwen3.6"])
    return folder
