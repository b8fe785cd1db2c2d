"""The ways in which trainers' datasets hide a row that fails."""

import random
import time

import pytest

from tests.preflighting.rows import checked, messages, rows_of, rows_with


class Dataset:
    def __init__(self):
        self.rows = rows_of(6, row_2={"path": "/none/cat.jpg"})

    def __len__(self):
        return len(self.rows)

    def load(self, row):
        if "path" in row:
            open(row["path"]).close()
        return row


class NextRow(Dataset):
    """As Qwen's."""

    def __getitem__(self, index):
        for _ in range(3):
            try:
                return self.load(self.rows[index])
            except Exception:
                time.sleep(60)
        return self.load(self.rows[index + 1])


class RandomIndex(Dataset):
    """As InternVL's."""

    def __getitem__(self, index):
        while True:
            try:
                return self.load(self.rows[index])
            except Exception:
                index = random.randrange(len(self))


class Recursive(Dataset):
    def __getitem__(self, index):
        try:
            return self.load(self.rows[index])
        except Exception:
            return self[random.randrange(len(self))]


class ByHelper(Dataset):
    """As LLaVA-NeXT's."""

    def __getitem__(self, index):
        try:
            return self.item(index)
        except Exception:
            return self.item(index + 1)

    def item(self, index):
        return self.load(self.rows[index])


class JoinedDataset:
    def __init__(self, *datasets):
        self.datasets = list(datasets)

    def __len__(self):
        return 6 * len(self.datasets)

    def __getitem__(self, index):
        return self.datasets[index // 6][index % 6]


@pytest.mark.parametrize("kind", [NextRow, RandomIndex, Recursive, ByHelper])
def test_a_swapped_row_is_rejected_with_the_hidden_error(kind):
    report = checked(JoinedDataset(kind(), kind()), timeout=20, ignore=["duplicate-row"])
    assert report.findings == {"media-missing": 2, "row-rejected": 2}
    assert rows_with(report, "row-rejected") == [2, 8]
    assert "/none/cat.jpg" in messages(report, "media-missing")[0]
    assert report.to_dict()["fates"] == {"The trainer trains on a random other row instead": 2}


def test_a_swap_needs_no_error():
    class Looking(Dataset):
        def __getitem__(self, index):
            return self[index + 1] if "path" in self.rows[index] else self.rows[index]

    assert rows_with(checked(Looking()), "row-rejected") == [2]


def test_a_hidden_missing_file_leaves_the_row_in_doubt():
    class Blank(Dataset):
        def __getitem__(self, index):
            try:
                return self.load(self.rows[index])
            except OSError:
                return self.rows[index]

    report = checked(Blank())
    assert (report.verdict, rows_with(report, "not-checked")) == ("unchecked", [2])


def test_an_index_that_is_only_translated_is_no_swap():
    class Reordered(Dataset):
        order = None

        def __getitem__(self, index):
            self.order = self.order or [5, 4, 3, 2, 1, 0]
            index = self.order[index]
            try:
                self.order.index("absent")
            except ValueError:
                return self.rows[index]

    assert checked(Reordered()).verdict == "sound"


def test_errors_that_lose_no_row_are_no_fault():
    class Cached(Dataset):
        def __getitem__(self, index):
            try:
                self.rows[index]["system"]
            except KeyError:
                self.rows[index - 1].get("answer")
            try:
                if index not in vars(self):
                    raise FileNotFoundError("not cached yet")
            except OSError:
                vars(self)[index] = True
            return self.rows[index]

    assert checked(Cached()).verdict == "sound"
