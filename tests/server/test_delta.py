import random

from vlm_inspector.ui.delta import REMEMBERED_CALLS, Deltas, Edit, change


def changed(old, told):
    if "items" in told:
        return old[: told["head"]] + told["items"] + old[len(old) - told["tail"] :]
    if "keys" in told:
        kept = {key: value for key, value in old.items() if key not in told["gone"]}
        return kept | {key: changed(old.get(key), each) for key, each in told["keys"].items()}
    return told["value"]


def test_a_change_makes_the_new_value_from_the_old():
    chance = random.Random(0)

    def value(depth):
        items = [value(depth - 1) for _ in range(chance.randrange(6))] if depth else []
        return chance.choice([chance.choice([None, 2, "a"]), items, {chance.choice("abc"): each for each in items}])

    for old, new in ((value(2), value(2)) for _ in range(3000)):
        assert changed(old, change(old, new)) == new


def test_an_edit_counts_as_javascript_does_and_an_old_call_is_forgotten():
    deltas = Deltas(lambda text: {"text": text})
    first = deltas.answer(Edit("🫠ab🫠"))
    second = deltas.answer(Edit("X", first["name"], head=3, tail=2))
    assert second["change"]["keys"]["text"]["value"] == "🫠aX🫠"
    for _ in range(REMEMBERED_CALLS):
        deltas.answer(Edit("other"))
    assert deltas.answer(Edit("", second["name"])) is None
