"""SGLang for real, beside the torch engine. `make test-sglang` builds its environment and runs these."""

import os
import re
import shutil
import signal
import socket
from contextlib import suppress
from pathlib import Path

import pytest

from tests.inference.support import EXPECTED, FIXTURES, about, losses, tiny
from tests.support import write_video
from vlm_inspector import InspectorError
from vlm_inspector.inference import Sampling, load_model
from vlm_inspector.inference.sglang.process import PYTHON_VARIABLE

pytestmark = pytest.mark.skipif(not os.environ.get(PYTHON_VARIABLE), reason="run by `make test-sglang`")

TWELVE = Sampling(max_new_tokens=12)


@pytest.fixture(scope="module", params=["tiny-nvila", "tiny-nvila-lite-hf"])
def engines(request, tmp_path_factory):
    folder = shutil.copytree(FIXTURES / request.param, tmp_path_factory.mktemp("checkpoint") / "tiny")
    for name in ("nvila_classes.py", "worker.py"):
        (folder / name).write_text("raise SystemExit('the code of the checkpoint ran')")
    with load_model(folder, engine="sglang", device="cpu") as model:
        yield model, tiny(request.param)


def members(group):
    for status in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, found = status.read_text().rpartition(")")[2].split()[:3]
            if int(found) == group and state != "Z":
                yield status.parent


def listening_addresses(group):
    sockets = set()
    for process in members(group):
        sockets |= {
            number for fd in (process / "fd").iterdir() for number in re.findall(r"socket:\[(\d+)", fd.resolve().name)
        }
    for table, family in (("tcp", socket.AF_INET), ("tcp6", socket.AF_INET6)):
        path = Path("/proc/net") / table
        for fields in map(str.split, path.read_text().splitlines()[1:] if path.exists() else []):
            if fields[3] == "0A" and fields[9] in sockets:
                words = re.findall(".{8}", fields[1].partition(":")[0])
                yield socket.inet_ntop(family, b"".join(bytes.fromhex(word)[::-1] for word in words))


def test_greedy_tokens_match_the_reference(engines):
    served, _ = engines
    for case in EXPECTED[served.recipe().name]["prompts"].values():
        assert list(served.answer(about(case["text"], images=case["images"]), TWELVE).tokens) == case["greedy_ids"]


def test_losses_match_the_torch_engine(engines, tmp_path):
    served, local = engines
    for sample in (
        about("Hello?", "Hi."),
        about("<image><image>Which?", "The first.", "Why?", "So.", images=["portrait.png", "square.png"]),
        about("<video>What?", "Grey.", videos=[write_video(tmp_path / "clip.mp4")]),
    ):
        theirs, ours = served.score(sample, blank=True), local.score(sample, blank=True)
        assert losses(theirs) == pytest.approx(losses(ours), abs=1e-3)
        assert theirs.blank_loss == pytest.approx(ours.blank_loss, abs=1e-3)
        assert [each.id for each in theirs.tokens[0].alternatives] == [each.id for each in ours.tokens[0].alternatives]
    square = FIXTURES / "images" / "square.png"
    assert served.embed_image(square).allclose(local.embed_image(square), atol=1e-5)


def test_a_stop_token_ends_the_answer(engines, monkeypatch):
    served, _ = engines
    first = EXPECTED[served.recipe().name]["prompts"]["text"]["greedy_ids"][:3]
    monkeypatch.setattr(served.engine, "stop_ids", frozenset(first[-1:]))
    reply = served.answer(about("Hello."), TWELVE)
    assert (list(reply.tokens), reply.finish) == (first, "stop")


def test_it_listens_on_loopback_only(engines):
    addresses = set(listening_addresses(engines[0].engine.worker().process.group))
    assert addresses and addresses <= {"127.0.0.1", "::1"}


def test_nothing_of_a_stopped_answer_reaches_the_next(engines):
    served, local = engines
    stream = served.chat(about("Go on."), Sampling(max_new_tokens=20_000))
    next(stream)
    stream.close()
    assert served.answer(about("Hello."), TWELVE).tokens == local.answer(about("Hello."), TWELVE).tokens


def test_a_worker_that_dies_gives_a_message_and_is_restarted(engines):
    served, local = engines
    worker = served.engine.worker()
    stream = served.chat(about("Go on."), Sampling(max_new_tokens=20_000))
    next(stream)
    os.kill(worker.process.pid, signal.SIGKILL)
    with pytest.raises(InspectorError, match="worker stopped"):
        list(stream)
    assert served.answer(about("Hello."), TWELVE).tokens == local.answer(about("Hello."), TWELVE).tokens
    assert not list(members(worker.process.group)) and not worker.folder.exists()
