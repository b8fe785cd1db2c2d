"""Random rows with tools, calls, results and thoughts. Some are broken, in the ways that people break them."""

import json

WORDS = ("Find the button.", " 北京天气 ", "Done.\n", "", "It is 3 °C.", "\nSee {{idx}}", "a < b", '{"ok": true}')
THOUGHTS = ("<think>\nHm.\n</think>\n\n", "<think>Hm.</think>", "<think>\n\n</think>\n\n", "<think>\nHm", "Hm</think>")
VALUES = ("Paris", "two\nlines", "上海", 3, 2.5, True, None, [1, "é"], {"a": {"b": None}}, "")
SCHEMA = {"type": "object", "properties": {"x": {"type": "string", "default": None, "title": None}, "y": None}}
FUNCTIONS = ({"name": "zoom", "description": "Crop it, 放大.", "parameters": SCHEMA}, {"name": "look", "strict": None})
BROKEN_CALLS = ('{"name": "zoom"', '{"name": "zoom"}', "[]", "zoom()", "{'name': 'zoom', 'arguments': {'x': (1, 2)}}")
BROKEN_TOOLS = ("[{", '["zoom"]', '{"name": "zoom"}', "[{'name': 'zoom'}]", "{}", '[{"type": "code"}]')
ROLES = {
    "llamafactory": ("human", "gpt", "function_call", "observation"),
    "ms-swift": ("user", "assistant", "tool_call", "tool_response"),
}


def random_row(random, recipe):
    user, assistant, call, result = ROLES[recipe]
    is_swift = recipe == "ms-swift"
    roles = ["system"] * (random.random() < 0.3)
    for _ in range(random.randint(1, 2)):
        roles.append(user)
        for _ in range(random.randint(0, 2)):
            count = random.randint(1, 2) if is_swift else 1
            roles += [assistant] * (is_swift and random.random() < 0.4) + [call] * count + [result] * count
        roles.append(assistant)
    if random.random() < 0.25:
        roles[random.randrange(len(roles))] = random.choice(ROLES[recipe])
    if random.random() < 0.1:
        roles.pop()
    lists_calls = is_swift and random.random() < 0.3
    turns = []
    for role in roles:
        text = _call_text(random, is_swift) if role == call else random.choice(WORDS)
        if role == assistant and random.random() < 0.5:
            text = random.choice(THOUGHTS) + text
        turn = {"role": role, "content": text} if is_swift else {"from": role, "value": text}
        if role == call and lists_calls:
            function = {"name": "zoom", "arguments": json.dumps(_arguments(random))}
            turn = {"role": assistant, "content": random.choice([None, *WORDS]), "tool_calls": [{"function": function}]}
        if is_swift and role in (assistant, call) and random.random() < 0.05:
            turn["loss"] = random.random() < 0.5
        turns.append(turn)
    row = {"messages" if is_swift else "conversations": turns, "tools": _tools(random)}
    key = "content" if is_swift else "value"
    shown = [turn for turn, role in zip(turns, roles, strict=True) if role in (user, result) and random.random() < 0.1]
    for turn in shown:
        turn[key] += "<image>"
    return row | {"image": ["picture.png"] * len(shown)}


def _arguments(random):
    return {name: random.choice(VALUES) for name in random.sample(["x", "y", "城市"], random.randint(0, 3))}


def _call_text(random, is_swift):
    if random.random() < 0.04:
        return random.choice(BROKEN_CALLS)
    arguments = _arguments(random) if random.random() < 0.95 else json.dumps(_arguments(random))
    key = "arguments" if random.random() < 0.97 else "parameters"
    call = {"name": random.choice(["zoom", "look"]), key: arguments}
    text = json.dumps(call if is_swift or random.random() < 0.7 else [call, call], indent=random.choice([None, 1]))
    if is_swift:
        return text
    tagged = f"Wait. <tool_call>\n{text}\n</tool_call> So."
    return random.choice([text, text, THOUGHTS[0] + text, tagged, THOUGHTS[0] + tagged])


def _tools(random):
    if random.random() < 0.06:
        return random.choice(BROKEN_TOOLS)
    if random.random() < 0.2:
        return random.choice(["", "[]"])
    functions = random.sample(FUNCTIONS, random.randint(1, 2))
    return json.dumps([random.choice([each, {"type": "function", "function": each}]) for each in functions])
