"""Seeded random rows in the LLaVA layout, with their media on disk."""

from tests.random_text import random_size, random_turns
from tests.support import write_image, write_video
from tests.videos import write_kind

IMAGES, VIDEOS = 150, 20
# Decoders disagree on these. All get the suffix .mp4, since none goes by it.
ODD_VIDEOS = ("fragmented", "trimmed", "turned", "matroska", "webm", "streamed", "av1", "avi", "flv", "asf", "gif")
SPEAKERS = {"user": "human", "assistant": "gpt", "system": "system"}
# ms-swift honours these keys of an answer, and the other trainers do not.
OWN_LOSSES = (
    *({}, {"loss": True}, {"loss": False}, {"loss": None}),
    *({"loss_scale": 0}, {"loss_scale": 1}, {"loss_scale": 2.5}, {"loss": True, "loss_scale": 0.5}),
)
# How an answer may start: sound and malformed think blocks.
THOUGHTS = (
    *("<think>\nhm\n</think>\n\n", "<think>\n\n</think>\n\n", "<think>hm</think>", " <think> a\n\nb </think>\n \n"),
    *("<think></think>", "<think>\nhm", "hm</think>\n", "</think>", "So <think>a<think>b</think>c</think>"),
    "</think>a<think>",
)
# Qwen3.5's pattern keeps their combining marks with the letters, and Qwen2's does not.
MARKED = (" ที่นี่มีแมว", " यहाँ बिल्ली है", " قِطَّة", "!\u0301x ")


def random_batches(random, folder, row_count, with_video):
    images = [write_image(folder / f"{number}.jpg", *random_size(random)).name for number in range(IMAGES)]
    videos = [_random_video(random, folder / f"{number}.mp4") for number in range(VIDEOS * with_video)]
    if with_video:
        videos += [_odd_video(random, folder, kind) for kind in ODD_VIDEOS * 2]
        videos += [[write_image(folder / f"frame{n}.png", 200, 120).name for n in range(count)] for count in (1, 4, 7)]
    rows = [_random_row(random, images, videos) for _ in range(row_count)]
    batches = []
    while rows:
        size = random.randint(1, 5)
        batches.append(rows[:size])
        del rows[:size]
    return batches


def _random_video(random, path):
    # decord cannot decode a batch of some narrower frames.
    size = 2 * random.randint(40, 240), 2 * random.randint(12, 180)
    return write_video(path, *size, random.choice([1, 2, 3, 7, 30, 61, 150]), random.choice([2, 10, 24, 25, 30])).name


def _odd_video(random, folder, kind):
    path = folder / f"{kind}-{random.getrandbits(32)}.mp4"
    return write_kind(path, kind, 160, 96, random.choice([7, 40, 150]), random.choice([10, 25, 30])).name


def _random_row(random, images, videos):
    row = {"image": random.sample(images, random.choice([0, 1, 1, 1, 1, 2, 3]))}
    if videos and random.random() < 0.2:
        row = {"image": row["image"][: random.randint(0, 1)], "video": random.sample(videos, random.choice([1, 1, 2]))}
    turns = random_turns(random, [f"<{kind}>" for kind, files in row.items() for _ in files])
    media = {kind: files for kind, files in row.items() if files}
    written = [{"from": SPEAKERS[role], "value": text} for role, text in turns]
    for turn in written if random.random() < 0.3 else ():
        turn |= random.choice(OWN_LOSSES)
    for turn in written if random.random() < 0.4 else ():
        if turn["from"] == "gpt" and random.random() < 0.7:
            at = 0 if random.random() < 0.9 else len(turn["value"])
            turn["value"] = turn["value"][:at] + random.choice(THOUGHTS) + turn["value"][at:]
    if random.random() < 0.2:
        random.choice(written)["value"] += random.choice(MARKED)
    return media | {"conversations": written}
