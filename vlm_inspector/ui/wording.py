"""The library's messages name the command's flags. The page names its own controls in their place."""

import re

# From a message's words, as a pattern, to the page's.
PAGE_WORDS = {
    r" \(--media-root\)": "",
    r"\(--deep\)": "(Decode every picture, in the Dataset tab)",
    r"\(--prompt\)": "(Prompt for captions, in the Dataset tab)",
    r"passes --headers-only": "passes when only headers are read",
    r" To accept such rows unchecked, pass --ignore not-checked\.": "",
    r", name only the other files, or pass --ignore entry-skipped": ", or leave that file out",
    r"with --column images=YOURS": "with images=YOURS under Columns, in the Dataset tab",
    r"with --set tokenizer=FOLDER": "in the option tokenizer",
    r"\(--set tokenizer=FOLDER\)": "(the option tokenizer)",
    r"Name a local file of rows too: audit ROWS --config [^\s\"\\]+": "Drop it together with a file of rows.",
    r"run( on your own machine)? with --trainer-python PATH \(its Python\)": "audit the config in a terminal",
}
_in_json = re.compile(r'"(error|message|fix|what)":"[^"\\]*(\\.[^"\\]*)*"')  # so a user's own text stays as it is


def for_page(reply: str) -> str:
    """`reply` is JSON."""
    return _in_json.sub(lambda field: _reworded(field[0]), reply) if "--" in reply else reply


def _reworded(text: str) -> str:
    for pattern, words in PAGE_WORDS.items() if "--" in text else ():
        text = re.sub(pattern, words, text)
    return text
