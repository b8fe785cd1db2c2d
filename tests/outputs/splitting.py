from vlm_inspector.formats import open_dataset
from vlm_inspector.formats.split import Split
from vlm_inspector.outputs import Guard, Writer


def split_rows(source, path, removed):
    """What to open for the kept rows, and for the removed: the file, or the index of several."""
    split = Split(open_dataset(source), path, ignore=["entry-skipped"])
    with Writer(Guard()) as writer:
        split.write(writer, removed)
        writer.commit(*split.paths)
    return split.paths[len(split.paths) // 2 - 1], split.paths[-1]
