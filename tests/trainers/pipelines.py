"""Each trainer's own way from a dataset's file to a batch, on real pixels. It shares no code with the drivers.

Run in the trainer's environment: `python -m tests.trainers.pipelines TRAINER FOLDER...`. It reads each folder's
`train.yaml` and `rows.jsonl`, and writes `theirs.json`: for each row its `fate`, `input_ids` and `labels`.
"""

import json
import os
import sys
import traceback
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path


def encoded(features):
    return {"fate": "encoded"} | {name: list(map(int, features[name])) for name in ("input_ids", "labels")}


def llamafactory(values, rows):
    from llamafactory.data import SFTDataCollatorWith4DAttentionMask, get_dataset, get_template_and_fix_tokenizer
    from llamafactory.hparams import get_train_args
    from llamafactory.model import load_tokenizer

    model_args, data_args, training_args, _, _ = get_train_args(values)
    loaded = load_tokenizer(model_args)
    template = get_template_and_fix_tokenizer(loaded["tokenizer"], data_args)
    collator = SFTDataCollatorWith4DAttentionMask(template=template, **loaded)
    (entry,) = json.loads(Path("dataset_info.json").read_text()).values()

    def outcomes(start, stop):
        """Rows carry no number through, so a file with any loss is halved until that is one row."""
        part = Path(f"parts/{start}-{stop}")
        part.mkdir(parents=True)
        (part / "rows.jsonl").write_text("".join(rows[start:stop]))
        (part / "dataset_info.json").write_text(json.dumps({"rows": entry}))
        data_args.dataset_dir = str(part)
        try:
            dataset = get_dataset(template, model_args, data_args, training_args, "sft", **loaded)["train_dataset"]
            if len(dataset) == stop - start:
                for features in dataset:
                    collator([features])
                return list(map(encoded, dataset))
            lost = {"fate": "skipped"}
        except Exception as error:
            lost = {"fate": "skipped" if "Cannot find valid samples" in str(error) else "stops", "why": repr(error)}
        middle = (start + stop) // 2
        return [lost] if stop - start == 1 else outcomes(start, middle) + outcomes(middle, stop)

    sound = int(Path("sound.txt").read_text())
    return outcomes(0, sound) + [outcomes(at, at + 1)[0] for at in range(sound, len(rows))]


def ms_swift(values, rows):
    """The column `channel` carries a row's number through."""

    class WithoutWeights(_swift_training().SwiftSft):
        def _prepare_model_tokenizer(self, **_):
            has_code = any(Path(self.args.model).glob("*.py"))  # then the model itself may prepare the pictures
            loading = {"return_dummy_model": True} if has_code else {"load_model": False}
            self.model, self.processor = self.args.get_model_processor(**loading)

    os.environ.update(values.pop("ENV", {}))
    pipeline = WithoutWeights([str(word) for name, value in values.items() for word in (f"--{name}", value)])
    dataset, _ = pipeline._prepare_dataset()
    outcomes = [{"fate": "skipped"}] * len(rows)
    for at, channel in enumerate(dataset.dataset["channel"]):
        features = dataset[at]
        is_own = features["channel"] == channel
        outcomes[int(channel.removeprefix("row"))] = encoded(features) if is_own else {"fate": "swapped"}
    return outcomes


def _swift_training():
    return import_module("swift.pipelines.train" if find_spec("swift.pipelines") else "swift.llm.train")


def main(trainer, *folders):
    import yaml

    if trainer == "llamafactory":
        import_module("llamafactory.data"), import_module("llamafactory.model")
    else:
        _swift_training()
    for folder in folders:
        if pid := os.fork():  # both trainers keep settings in globals
            os.waitpid(pid, 0)
            continue
        try:
            os.chdir(folder)
            values = yaml.safe_load(Path("train.yaml").read_text())
            run = llamafactory if trainer == "llamafactory" else ms_swift
            outcomes = run(values, Path("rows.jsonl").read_text().splitlines(keepends=True))
            Path("theirs.json").write_text(json.dumps(outcomes))
        except BaseException:
            Path("theirs.log").write_text(traceback.format_exc())
        os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
