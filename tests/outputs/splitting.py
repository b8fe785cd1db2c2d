from vlm_inspector.formats import open_dataset
from vlm_inspector.formats.split import Split
from vlm_inspector.outputs import Guard, Writer


def split_rows(source, path, removed):
    """The files of the kept rows, then those of the removed."""
    split = Split(open_dataset(source), path)
    with Writer(Guard()) as writer:
        split.write(writer, removed)
        writer.commit(*split.paths)
    return split.paths
