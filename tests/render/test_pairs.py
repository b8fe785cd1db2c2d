from random import Random

import pytest

import vlm_inspector
from tests.recipes.test_pairs import ASKED, LONG, answer, pair
from tests.support import write_image
from vlm_inspector.render.html import standalone_html
from vlm_inspector.render.pairs import Joined
from vlm_inspector.render.terminal import print_inspection


@pytest.mark.parametrize("seed", range(30))
def test_the_joined_row_holds_both_sides(seed, tmp_path):
    random = Random(seed)
    images = [str(write_image(tmp_path / f"{width}.png", width, 64)) for width in (64, 128)]
    prompt = [{"role": "user", "content": "<image>Look."}, answer("Yes."), *ASKED]
    row = pair("ms-swift", *random.sample(["Top.", "Top left.", LONG], 2), prompt=prompt, images=images[:1])
    row |= random.choice([{}, {"rejected_images": images[1:]}])
    options = {"max_length": random.choice([20, 60, 999]), "truncation_strategy": random.choice(["left", "right"])}
    inspection = vlm_inspector.inspect([row], "ms-swift", options)
    chosen, rejected = inspection.rows[0].encoding.sides

    joined = Joined(inspection.rows[0].sample, chosen, rejected)

    whole, end = joined.encoding, chosen.full_length
    for values in ("full_ids", "full_targets"):
        drawn = getattr(whole, values)()
        assert drawn[:end] == getattr(chosen, values)()
        assert drawn[: joined.fork] + drawn[end:] == getattr(rejected, values)()
    kept = whole.select(list(range(whole.full_length)))
    own = [at if at < joined.fork else at - end + joined.fork for at in kept if not joined.fork <= at < end]
    assert own == rejected.select(list(range(rejected.full_length)))
    assert "data:image" in standalone_html(inspection)


def test_the_terminal_shows_the_prompt_once(capsys):
    print_inspection(vlm_inspector.inspect([pair("llamafactory", "Top left.", "Top right.")], "llamafactory"))

    printed = capsys.readouterr().out
    assert printed.count("Where") == 1
    assert printed.index("Shared by both") < printed.index("\nChosen side\n") < printed.index("\nRejected side\n")
    assert "first differ at token 14: ·left against ·right" in printed
