"""One visitor can neither take every turn nor push out the others' results."""

from threading import Event

import pytest

from tests.auditing.datasets import plain_rows, write_rows
from tests.server.running import Visitor
from vlm_inspector.errors import InspectorError
from vlm_inspector.ui import jobs
from vlm_inspector.ui.turns import Turns


class Held(jobs.Job):
    most, too_many, gone = 6, "Too many.", "Gone."

    def __init__(self, visitor, turns):
        super().__init__(60, 60, visitor)
        self.turns, self.served = turns, Event()

    def work(self):
        with self.turns.taken(self.visitor, self.stop) as is_served:
            if is_served:
                self.served.set()
                self.stop.wait(30)


@pytest.fixture
def begin(monkeypatch):
    monkeypatch.setattr(jobs, "_jobs", {})
    turns = Turns(2)

    def begin(visitor, ends=False):
        job = Held(visitor, turns)
        job.name = jobs.start(job)
        if ends:
            job.cancel()
            assert job.ended.wait(10)
        return job

    yield begin
    for name in list(jobs._jobs):
        jobs.forget(name)


def test_a_visitor_has_one_turn_at_a_time_and_few_places_in_the_queue(begin):
    first = begin("ada")
    assert first.served.wait(10)
    later = [begin("ada") for _ in range(Held.most_each - 1)]
    with pytest.raises(InspectorError, match="You have 4"):
        begin("ada")
    assert begin("bo").served.wait(10)
    assert not any(job.served.is_set() for job in later)
    for job in (first, *later[1:]):
        job.cancel()
    assert later[0].served.wait(10)


def test_a_visitor_makes_room_among_their_own_results(begin):
    kept = begin("bo", ends=True)
    for _ in range(2 * Held.most):
        begin("ada", ends=True)
    assert jobs.find(Held, kept.name) is kept


def test_a_full_app_gives_up_only_a_result_that_nobody_looks_at(begin):
    held = [begin(f"visitor {number}", ends=True) for number in range(Held.most)]
    with pytest.raises(InspectorError, match="Too many"):
        begin("ada")
    held[2].asked -= 61
    begin("ada")
    assert [job.name in jobs._jobs for job in held] == [True, True, False, True, True, True]


def test_a_request_that_is_sent_again_starts_one_job(begin):
    first = begin("ada")
    assert jobs.find(Held, jobs.start(Held("ada", Turns(1)), first.name)) is first


def test_two_browsers_at_one_address_are_two_visitors(visitor, shared_url, tmp_path):
    rows = write_rows(tmp_path / "rows.jsonl", plain_rows(tmp_path, 1)).read_bytes()

    def audited(who):
        who.get("/alive")
        source = {"uploads": [{"name": "rows.jsonl", "path": who.upload("rows.jsonl", rows)}]}
        name = who.call("dataset", "start", {"source": source, "choice": {"recipe": "qwen2-vl", "options": {}}})
        while who.call("dataset", "status", name["result"])["result"]["stage"] != "done":
            pass
        return name["result"]

    with Visitor(shared_url) as other:
        kept, own = audited(other), [audited(visitor) for _ in range(jobs.Job.most_each + 1)]
        assert "result" in other.call("dataset", "status", kept)
    assert "no longer kept" in visitor.call("dataset", "status", own[0])["error"]
