"""Defaults, offers and downloads."""

import subprocess
import sys
from unittest.mock import Mock

import huggingface_hub
import pytest
import torch
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

from vlm_inspector import InspectorError
from vlm_inspector.inference import catalog, default_model, load_model, offer


@pytest.mark.parametrize(("gib", "name"), [(0, catalog.SMOLVLM), (15, catalog.NVILA_LITE_2B), (22, catalog.NVILA_8B)])
def test_the_default_fits_the_device(monkeypatch, gib, name):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: gib > 0)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (gib * 2**30, 24 * 2**30))
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    assert default_model() == name


def test_an_offer_gives_the_size_and_licence_and_downloads_nothing(monkeypatch):
    files = [Mock(file_size=16 * 10**9, will_download=True), Mock(file_size=10**9, will_download=False)]
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda name, dry_run, **_: dry_run and files)
    text = str(offer(catalog.NVILA_8B))
    assert "Download: 16.00 GB" in text and "non-commercial" in text


@pytest.mark.parametrize(
    ("kind", "message"), [(GatedRepoError, "is gated"), (RepositoryNotFoundError, "no such model")]
)
def test_a_hub_refusal_says_what_to_do(monkeypatch, kind, message):
    monkeypatch.setattr(
        huggingface_hub, "snapshot_download", Mock(side_effect=kind("refused", response=Mock(headers={})))
    )
    for call in (offer, load_model):
        with pytest.raises(InspectorError, match=message):
            call("someone/model")


def test_a_download_reports_its_progress(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(catalog, "_DATA_FILES", ["config.json", "tokenizer.json"])
    size, seen = offer(catalog.SMOLVLM).download_bytes, []
    folder = catalog.fetch(catalog.SMOLVLM, lambda done, total: seen.append((done, total)))
    assert seen == sorted(seen) and len(seen) > 2 and seen[-1] == (size, size)
    assert (folder / "tokenizer.json").is_file()
    assert offer(catalog.SMOLVLM).download_bytes == 0


def test_without_torch_the_package_imports_and_says_what_to_install():
    code = "import sys; sys.modules['torch'] = None; from vlm_inspector.inference import load_model; load_model()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert 'pip install ".[model]"' in done.stderr.splitlines()[-1]
