"""A decoder that crashes, hangs or swells costs a server one request."""

import os
import sys
import time

import pyarrow as pa
import pytest
from pyarrow import parquet

from vlm_inspector import limits
from vlm_inspector.formats import read_samples
from vlm_inspector.media.isolation import _ask, guarded
from vlm_inspector.media.problems import MediaError


def run(function, *arguments):
    return _ask(function, arguments, {})


def test_the_next_request_works(monkeypatch):
    with pytest.raises(MediaError, match="crashed"):
        run(os._exit, 1)
    assert run(os.getpid) != os.getpid()
    monkeypatch.setattr(limits, "DECODER_SECONDS", 0.5)
    with pytest.raises(MediaError, match="took more than"):
        run(time.sleep, 60)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps memory")
def test_memory_is_capped(tmp_path):
    with pytest.raises(MediaError, match="needs more than"):
        run(bytes, limits.DECODER_BYTES)
    repeated = pa.DictionaryArray.from_arrays(pa.array([0] * 500), pa.array(["a" * (20 << 20)]))
    table = pa.table({"question": repeated, "answer": ["A."] * 500})
    parquet.write_table(table, tmp_path / "rows.parquet", store_schema=False, write_statistics=False)
    with guarded():
        assert "unpack to more than the limit" in next(read_samples(tmp_path / "rows.parquet")).unreadable
