"""Seeded conversations, with the kinds of text that trip trainers."""

WORDS = "the a cat chart shows red blue total 42 3.14 is on left of what why describe Yes No . , ? !".split()  # noqa: SIM905
AWKWARD = [
    *(" ", "  ", "\n", "\n\n", "\t", "\r\n", "\u00a0", "\u2028", "\u200b", "e\u0301", "▁"),
    *("猫", "图中有什么", "🫠", "שלום", "007", "a  1", "'s", "<", ">", "assistant", "user\n"),
]
TYPED = [
    *("<image>", "<video>", "<|im_end|>", "<|im_start|>", "<|im_start|>assistant\n", "<|endoftext|>", "<|image_pad|>"),
    *("<think>\nhm\n</think>\n\n", "</think>", "{{idx}}", "{{ROUND0}}", "<img>x</img>", "<end_of_utterance>"),
    *("<IMG_CONTEXT>", "[PAD]", "<vila/sentinel>", "</s>", "<unk>", "<placeholder>", "<|eot_id|>", "<image_00>"),
]


def random_text(random):
    pieces = [f"{random.choice(WORDS)} " for _ in range(random.choice([0, 1, 3, 8, 8, 20, 20, 120]))]
    for unusual, chance in ((AWKWARD, 0.4), (TYPED, 0.04)):
        while random.random() < chance:
            pieces.insert(random.randint(0, len(pieces)), random.choice(unusual))
    text = "".join(pieces)
    return text if random.random() < 0.2 else text.rstrip(" ")


def random_turns(random, markers):
    """Pairs of role and text. Most rows alternate and have one marker for each file."""
    roles = ["user", "assistant"] * random.choice([1, 1, 1, 2, 3, 5])
    if random.random() < 0.08:
        roles.insert(random.randint(0, len(roles)), random.choice(["user", "assistant", "system"]))
    if random.random() < 0.15:
        roles.insert(0, "system")
    texts = [random_text(random) for _ in roles]
    questions = [number for number, role in enumerate(roles) if role == "user"]
    for marker in markers:
        if random.random() < 0.95:
            turn = random.choices([questions[0], random.choice(questions), len(roles) - 1], [75, 22, 3])[0]
            texts[turn] = random.choice(["{0}\n{1}", "{0}{1}", "{1}\n{0}", "{1} {0} then"]).format(marker, texts[turn])
    return list(zip(roles, texts, strict=True))


def random_size(random):
    common = [(640, 480), (1920, 1080), (448, 448), (4032, 3024), (1080, 1920)]
    if random.random() < 0.2:
        return random.choice(common)
    return round(2 ** random.uniform(3, 11.5)), round(2 ** random.uniform(3, 11.5))
