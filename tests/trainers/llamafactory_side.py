"""LLaMA-Factory's own converter, dataset processors, templates and collator."""

from copy import deepcopy
from functools import cache

from tests.trainers import qwen_checkpoints
from tests.trainers.qwen_checkpoints import encoded_row, integer_tensors, media_paths, random_model, sometimes, stacked

REQUIREMENTS = ("llamafactory==0.9.5", "transformers==5.6.0", "av==16.0.0")
HAS_VIDEO = True
# The one that the recipe takes by default comes first.
TEMPLATES = {
    "qwen3.6": ("qwen3_5_nothink", "qwen3_6", "qwen3_5"),
    "qwen3.5": ("qwen3_5_nothink", "qwen3_5", "qwen3_6"),
    "qwen3-vl": ("qwen3_vl_nothink", "qwen3_vl"),
    "qwen2.5-vl": ("qwen2_vl",),
    "qwen2-vl": ("qwen2_vl",),
}
MEDIA_OPTIONS = (
    "image_max_pixels",
    "image_min_pixels",
    "video_max_pixels",
    "video_min_pixels",
    "video_fps",
    "video_maxlen",
)

prepare = qwen_checkpoints.prepare


def random_options(random, folder):
    options = qwen_checkpoints.random_family(random, folder) | sometimes(
        random,
        max_length=[16, 64, 100, 256, 400, 1024, 4096],
        image_max_pixels=[1024, 10_000, 65_536, 100_000, 262_144, 1_500_000],
        image_min_pixels=[1, 4096, 100_000],
        video_max_pixels=[900, 4096, 16_384, 200_000],
        video_min_pixels=[1, 2048, 30_000],
        video_fps=[0.3, 1.0, 3.0, 7.5],
        video_maxlen=[1, 3, 8, 15],
        default_system=["", "Be brief.", " <image>\n"],
        enable_thinking=[False, None],
        preserve_thinking=[True],
        flash_attn=["fa2"],
    )
    if random.random() < 0.8:
        options["template"] = random.choice(TEMPLATES[options["model"]])
    for kind, default in (("image", 589_824), ("video", 65_536)):
        if options.get(f"{kind}_min_pixels", 0) > options.get(f"{kind}_max_pixels", default):
            del options[f"{kind}_min_pixels"]
    for names in (["train_on_prompt", "mask_history"], ["packing", "neat_packing"]):
        options |= dict.fromkeys(random.choice([[], [], names[:1], names[1:]]), True)
    return options


@cache
def _load(checkpoint):
    from llamafactory.hparams import ModelArguments
    from llamafactory.model import load_tokenizer

    return load_tokenizer(ModelArguments(model_name_or_path=str(checkpoint))), random_model(checkpoint)


def _set_up(options, folder):
    from llamafactory.data import get_template_and_fix_tokenizer
    from llamafactory.data.template import TEMPLATES as REGISTERED
    from llamafactory.hparams import DataArguments, ModelArguments
    from llamafactory.model.patcher import patch_processor

    loaded, model = _load(folder / options["model"])
    media = {name: value for name, value in options.items() if name in MEDIA_OPTIONS}
    patch_processor(loaded["processor"], loaded["tokenizer"], ModelArguments(model_name_or_path="unused", **media))
    data = {name: value for name, value in options.items() if name in DataArguments.__dataclass_fields__}
    arguments = DataArguments(
        **{"template": TEMPLATES[options["model"]][0], "cutoff_len": options.get("max_length", 2048)} | data
    )
    pristine = deepcopy(REGISTERED[arguments.template])  # the trainer changes the registered one in place
    template = get_template_and_fix_tokenizer(loaded["tokenizer"], arguments)
    REGISTERED[arguments.template] = pristine
    return arguments, loaded | {"template": template}, model


def _preprocess(processor_class, rows, arguments, parts, folder):
    from llamafactory.data.converter import SharegptDatasetConverter
    from llamafactory.data.parser import DatasetAttr

    attributes = DatasetAttr("file", "rows", formatting="sharegpt", images="images", videos="videos")
    examples = [SharegptDatasetConverter(attributes, arguments)(row | media_paths(row, folder)) for row in rows]
    columns = {name: [example[name] for example in examples] for name in examples[0]}
    output = processor_class(data_args=arguments, **parts).preprocess_dataset(columns)
    return [dict(zip(output, values, strict=True)) for values in zip(*output.values(), strict=True)]


def run(rows, options, folder):
    from llamafactory.data.processor import PackedSupervisedDatasetProcessor, SupervisedDatasetProcessor

    arguments, parts, model = _set_up(options, folder)
    results, kept, features = [], [], []
    for row in rows:
        try:
            (feature,) = _preprocess(SupervisedDatasetProcessor, [row], arguments, parts, folder)
        except Exception as error:
            results.append({"outcome": "rejected", "why": repr(error)})
            continue
        results.append(_described(feature, parts["template"].mm_plugin, parts["processor"]))
        kept.append(row)
        features.append(feature)
    if kept and arguments.packing:
        features = _preprocess(PackedSupervisedDatasetProcessor, kept, arguments, parts, folder)
    try:
        batch = _collate(features, options, parts, model) if kept else None
    except (RuntimeError, ValueError, TypeError, StopIteration):
        batch = None
    return {"rows": results, "batch": batch}


def _described(feature, plugin, processor):
    videos = feature["videos"] or []
    frames = [_frames(video, plugin, processor) for video in videos]
    media = plugin._get_mm_inputs(feature["images"] or [], videos, [], processor)
    return encoded_row(feature["input_ids"], feature["labels"], media, processor.image_processor.patch_size, frames)


def _frames(video, plugin, processor):
    import av

    if isinstance(video, list):
        taken = [video.index(frame) for frame in video]  # the trainer has padded this very list
    else:
        with av.open(video) as container:
            stream = container.streams.video[0]
            asked = plugin._get_video_sample_indices(stream, processor.video_fps, processor.video_maxlen)
            taken = [index for index, _ in enumerate(container.decode(stream)) if index in asked]
    return taken + taken[-1:] * (len(taken) % 2)


def _collate(features, options, parts, model):
    from llamafactory.data import SFTDataCollatorWith4DAttentionMask

    neat = options.get("neat_packing", False)
    attention = "flash_attention_2" if options.get("flash_attn") == "fa2" else "sdpa"
    # block_diag_attn stays off: the recipe gives the mask before it is expanded to four dimensions.
    collator = SFTDataCollatorWith4DAttentionMask(
        model=model, pad_to_multiple_of=8, neat_packing=neat, attn_implementation=attention, **parts
    )
    if neat and attention != "sdpa":
        return stacked([integer_tensors(collator([feature])) for feature in features])
    return integer_tensors(collator(features))
