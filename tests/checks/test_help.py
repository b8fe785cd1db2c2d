"""explain, diagnose and the manual, which all come from the checks' docstrings."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from tests.checks.planting import clean_sample, with_image
from vlm_inspector import InspectorError
from vlm_inspector.checks import CHECKS, manual
from vlm_inspector.checks.diagnose import diagnose
from vlm_inspector.cli import build
from vlm_inspector.pipeline import encode
from vlm_inspector.recipes import load_recipe

ROOT = Path(__file__).parents[2]
MISMATCH = "ValueError: Image features and image tokens do not match: tokens: {}, features {}"


def run(*arguments, **options):
    return CliRunner().invoke(build(), arguments, catch_exceptions=False, **options).stdout


def test_the_manual_is_in_step():
    written = (ROOT / "docs" / "findings.md").read_text("utf-8")
    assert written == manual.page(), "run: python -m vlm_inspector.checks.manual > docs/findings.md"


def test_every_check_has_help_and_known_causes():
    for check in CHECKS.values():
        assert check.what and check.fix and f"### {check.code}\n" in manual.page()
        assert set(check.causes) <= set(CHECKS) - {check.code}


def test_every_code_that_is_raised_has_help():
    source = "".join(file.read_text("utf-8") for file in (ROOT / "vlm_inspector").rglob("*.py"))
    assert set(re.findall(r'[Rr]emark\(\s*"([a-z-]+)"', source)) - set(CHECKS) == set()


def test_explain():
    assert "model never stops" in " ".join(run("explain", "stop-token-unlabelled").split())
    assert set(CHECKS) < set(run("explain").split())
    with pytest.raises(InspectorError, match="Did you mean 'no-labels'"):
        run("explain", "nolabels")


def test_every_fragment_leads_to_its_code_in_any_case_and_spacing():
    for check in CHECKS.values():
        for fragment in check.seen:
            message = f"[rank3]: Traceback\n  Error: {fragment.upper().replace(' ', '  ')} (row 7)"
            assert check.code in [suspect.code for suspect in diagnose(message).suspects]


@pytest.mark.parametrize(
    ("tokens", "features", "likeliest"),
    [(1200, 1536, "truncated-media"), (0, 1536, "placeholder-mismatch"), (1537, 1536, "placeholder-mismatch")],
)
def test_the_numbers_rank_the_suspects(tokens, features, likeliest):
    diagnosis = diagnose(MISMATCH.format(tokens, features))
    assert diagnosis.numbers == {"tokens": tokens, "features": features}
    assert diagnosis.suspects[0].code == likeliest


@pytest.mark.parametrize(
    ("message", "numbers"),
    [
        ("Attempted to assign 3 x 256 = 768 multimodal tokens to 512 placeholders", {"features": 768, "tokens": 512}),
        (
            "input_embeds[selected].shape=torch.Size([500, 896]), vit_embeds.shape=torch.Size([768, 896])",
            {"tokens": 500, "features": 768},
        ),
        ("Current length of row(5000) is larger than the max_length(4096).", {"length": 5000, "limit": 4096}),
        ("Long sequence with length 5120 found, dropped...", {"length": 5120}),
        ("Killed", {}),
    ],
)
def test_numbers_are_read(message, numbers):
    assert diagnose(message).numbers == numbers


@pytest.mark.parametrize("message", ["data fetch error", "Failed to load image: a.jpg, the dataset is: coco"])
def test_misleading_messages_offer_what_they_hide(message):
    hidden = {"truncated-media", "no-labels", "placeholder-mismatch", "role-order", "media-missing"}
    assert hidden < {suspect.code for suspect in diagnose(message).suspects}


def test_a_dead_loss():
    for message in ("{'loss': 0.0, 'grad_norm': 0.0}", "loss is NaN"):
        assert diagnose(message).suspects[0].code == "no-labels"
        assert "learning rate" in " ".join(diagnose(message).notes)
    assert diagnose("{'loss': 0.03}").suspects == []


def test_the_row_that_gives_the_numbers():
    sample = with_image(clean_sample(), width=640, height=480)
    whole, cut, shorter = (encode(sample, load_recipe("internvl", {"max_length": n}))[0] for n in (8192, 2000, 1000))
    for others in (0, 768):
        diagnosis = diagnose(MISMATCH.format(cut.visual_count + others, 3328 + others))
        assert [diagnosis.fits(each) for each in (whole, cut, shorter, None)] == [False, True, False, False]
    assert diagnose(f"Long sequence with length {whole.length} found").fits(whole)


def test_diagnose_takes_an_argument_or_a_log():
    assert "336 features have no placeholder" in run("diagnose", MISMATCH.format(1200, 1536))
    piped = run("diagnose", "--json", input=b"\xff\x1b[31m moov atom not found\n")
    assert [suspect["code"] for suspect in json.loads(piped)["suspects"]] == ["media-corrupt"]
    assert "No known" in run("diagnose", "Segmentation fault")
