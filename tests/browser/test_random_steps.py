"""Random steps in the page. After each, it must show what the library makes of the row that a simple model predicts.

RANDOM_WALKS=50 takes more walks than CI has time for.
"""

import copy
import json
import os
import random

import pytest
from playwright.sync_api import expect

import vlm_inspector
from tests.browser.test_inspect import press
from tests.support import choose_recipe, write_image

STEPS = 20
RECIPE = "ms-swift"


class Walk:
    """The model is a list of rounds, each with its question, its own pictures and its answer."""

    def __init__(self, page, folder, seed):
        self.page, self.folder, self.chance = page, folder, random.Random(seed)
        self.model, self.past, self.view, self.count = {}, [], "Turns", 0
        choose_recipe(page, RECIPE)
        press(page, "Start empty")
        self.model["rounds"] = [{"pictures": [], "question": "", "answer": "", "keys": {}}]
        self.other_row = None
        if seed % 2:
            self.paste()
        else:
            self.type(0, "question")
            self.type(0, "answer")

    @property
    def rounds(self):
        return self.model["rounds"]

    def row(self):
        messages = []
        for each in self.rounds:
            messages.append({"role": "user", "content": "<image>\n" * len(each["pictures"]) + each["question"]})
            messages.append({"role": "assistant", "content": each["answer"], **each["keys"]})
        return {"id": 7, "messages": messages, "images": [path for each in self.rounds for path in each["pictures"]]}

    def paste(self):
        self.rounds[:] = [
            {"pictures": [], "question": f"Question {at}?", "answer": "Yes.", "keys": keys}
            for at, keys in enumerate([{"loss": False}, {}])
        ]
        self.other_row = '{"query":  "Another row",  "response": "It stays."}'
        self.look_at("Dataset row")
        self.page.get_by_label("Dataset row").fill(f"{json.dumps(self.row())}\n{self.other_row}")

    def look_at(self, view):
        press(self.page, view)
        expect(self.page.locator('.vi-editor[aria-busy="false"] textarea').first).to_be_visible()
        self.view = view

    def remember(self):
        self.look_at("Turns")
        self.past.append(copy.deepcopy(self.model))

    def type(self, at, part):
        self.count += 1
        text = self.rounds[at][part] = f"Text {self.count} " + self.chance.choice(["é", '"quoted"', "二\n行", "\\n"])
        markers = "<image>\n" * len(self.rounds[at]["pictures"]) * (part == "question")
        self.page.get_by_label(f"Text of turn {2 * at + 1 + (part == 'answer')}", exact=True).fill(markers + text)

    def edit(self):
        self.remember()
        self.page.evaluate("vi.app.step('a pause', {})")  # or typing would join the last edit, however long ago
        self.past[-1]["presses"] = 2
        self.type(self.chance.randrange(len(self.rounds)), self.chance.choice(["question", "answer"]))

    def drop(self):
        self.remember()
        self.count += 1
        (self.folder / str(self.count)).mkdir()
        path = write_image(self.folder / str(self.count) / "image.png", 28 * (4 + self.count), 112)
        self.page.get_by_test_id("upload").set_input_files(path)
        last = next((each for each in reversed(self.rounds) if each["pictures"]), self.rounds[0])
        last["pictures"].append(str(path))

    def add_round(self):
        self.remember()
        self.past[-1]["presses"] = 3
        self.rounds.append({"pictures": [], "question": "", "answer": "", "keys": {}})
        for _ in range(2):
            press(self.page, "+ Add a turn")
        self.type(len(self.rounds) - 1, "answer")
        self.check()
        self.drop()
        marked = next(each for each in reversed(self.rounds) if each["pictures"])
        self.rounds[-1]["pictures"].append(marked["pictures"].pop())  # an empty question takes the file

    def remove_file(self):
        if places := [(each, at) for each in self.rounds for at in range(len(each["pictures"]))]:
            self.remember()
            index = self.chance.randrange(len(places))
            self.page.get_by_test_id("files").get_by_role("button", name="Remove").nth(index).click()
            each, at = places[index]
            del each["pictures"][at]

    def remove_round(self):
        if len(self.rounds) > 1:
            self.remember()
            self.past[-1]["presses"] = 2
            del self.rounds[at := self.chance.randrange(len(self.rounds))]
            for _ in range(2):
                press(self.page, f"Remove turn {2 * at + 1}")

    def switch_view(self):
        self.look_at("Dataset row" if self.view == "Turns" else "Turns")

    def switch_tab(self):
        self.page.get_by_role("tab", name="Paste an error").click()
        self.page.go_back()

    def undo(self):
        if self.past:
            self.model = self.past.pop()
            for _ in range(self.model.pop("presses", 1)):
                press(self.page, "Undo")

    def reload(self):
        self.page.reload()

    def check(self):
        page = self.page
        row = vlm_inspector.inspect([self.row()], RECIPE).rows[0]
        expected = row.to_dict()
        trained = sum(label != -100 for label in expected["labels"])
        expect(page.get_by_test_id("files").locator("li")).to_have_count(len(expected["media"]))
        expect(page.locator('.vi-main[aria-busy="false"]')).to_be_visible()
        expect(page.get_by_test_id("summary")).to_contain_text(f"{len(expected['input_ids']):,} tokens")
        expect(page.get_by_test_id("summary")).to_contain_text(f"{trained:,} trained")
        with page.expect_download() as download:
            press(page, "JSON")
        shown = json.loads(download.value.path().read_text(encoding="utf-8"))["rows"][0]
        for key in ("turns", "media", "input_ids", "labels"):
            assert shown[key] == expected[key]
        if self.view == "Dataset row" and self.other_row:
            expect(page.locator('.vi-editor[aria-busy="false"]')).to_be_visible()
            own, other = page.get_by_label("Dataset row").input_value().split("\n")
            assert other == self.other_row and json.loads(own) | {"images": 0} == self.row() | {"images": 0}


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_WALKS", "2"))))
def test_the_page_follows_the_model(page, tmp_path, seed):
    walk = Walk(page, tmp_path, seed)
    steps = [walk.drop, walk.edit, walk.undo, walk.switch_view, walk.remove_file] * 2
    steps += [walk.add_round, walk.add_round, walk.remove_round, walk.switch_tab, walk.reload]
    for step in walk.chance.choices(steps, k=STEPS):
        print(step.__name__)
        step()
        walk.check()
