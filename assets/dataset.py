"""Writes dataset.jsonl, the Dataset page's example: questions about the pictures here, with a few planted faults."""

import json
from pathlib import Path

RIDES = {"January": 18, "February": 21, "March": 34, "April": 47, "May": 62, "June": 78, "July": 91, "August": 84}
PRICES = {"rye bread": 3.80, "oat milk": 2.15, "coffee": 11.90, "olive oil": 8.75, "basil": 1.49, "pasta": 1.64}
SHAPES = ("circle", "square", "triangle")


def row(images, *texts, markers=None):
    first = "<image>\n" * (len(images) if markers is None else markers) + texts[0]
    turns = [{"from": "gpt" if n % 2 else "human", "value": text} for n, text in enumerate([first, *texts[1:]])]
    return json.dumps({"image": [f"{name}.png" for name in images], "conversations": turns})


def sound_rows():
    months = [(f"How many rides were there in {month}?", f"There were {n} thousand.") for month, n in RIDES.items()]
    prices = [(f"What did the {item} cost?", f"It cost {price:.2f}.") for item, price in PRICES.items()]
    for image, rounds in (("chart", months), ("receipt", prices)):
        yield from (row([image], *texts) for texts in rounds)
        yield from (row([image], *sum(rounds[:count], ())) for count in range(2, len(rounds) + 1))
    for shape in SHAPES:
        yield row([shape], "Which shape is this?", f"It is a {shape}.")
    yield row(["panorama"], "How many balloons are there?", "There are three.")


def faulty_rows():
    yield row(["chart-2024"], "Which month had the fewest rides?", "January had the fewest.")
    yield row(["receipt", "chart", "panorama"], "Which of these is a receipt?", "The first one is.")
    yield row(["circle"], "Are these the same shape?", "No, they differ.", markers=2)
    yield row(["receipt"], "Which till was used?", "")
    yield row(["chart"], "How many rides were there in March?", "There were 34 thousand.")
    yield row(["square"], "How many corners does it have?", "It has four.")[:-30]
    yield row(["chart"], "Read out the bars.", "They are " + "18 21 34 47 62 78 91 84 " * 220)  # a caption that loops


if __name__ == "__main__":
    rows = list(sound_rows())
    for number, faulty in enumerate(faulty_rows(), 1):
        rows.insert(5 * number - 2, faulty)
    Path(__file__).with_suffix(".jsonl").write_text("\n".join(rows) + "\n")
