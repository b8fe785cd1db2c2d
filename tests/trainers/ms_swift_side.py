"""ms-swift's own processor loader, preprocessor, template, packing and collator."""

from functools import cache
from types import SimpleNamespace

from tests.trainers import qwen_checkpoints
from tests.trainers.qwen_checkpoints import encoded_row, integer_tensors, media_paths, random_model, sometimes, stacked

REQUIREMENTS = ("ms-swift==4.6.0", "transformers==5.19.0", "qwen-vl-utils==0.0.14", "decord", "torchvision")
HAS_VIDEO = True
MODEL_TYPES = {name: classes[0] for name, classes in qwen_checkpoints.CLASSES.items()}
THINKING = ("enable_thinking", "preserve_thinking", "add_non_thinking_prefix")
VARIABLES = (
    *("image_max_token_num", "image_min_token_num", "video_max_token_num", "video_min_token_num"),
    *("fps", "fps_max_frames", "fps_min_frames"),
)

prepare = qwen_checkpoints.prepare


def random_options(random, folder):
    options = qwen_checkpoints.random_family(random, folder) | sometimes(
        random,
        max_length=[16, 64, 150, 400, 1024, 4096],
        truncation_strategy=["left", "right"],
        loss_scale=["last_round", "all", "ignore_empty_think", "last_round+ignore_empty_think"],
        system=["", "Be brief.", " <image>\n"],
        enable_thinking=[False, True],
        preserve_thinking=[False, True],
        add_non_thinking_prefix=[False, True],
        disable_ignore_empty_think=[False, True],
        max_pixels=[1000, 10_000, 100_000, 1_003_520],
        image_min_token_num=[1, 8],
        video_min_token_num=[1, 16],
        video_max_token_num=[4, 32, 200],
        fps=[0.3, 1.0, 3.0, 7.5],
        fps_max_frames=[2, 5, 8],
        fps_min_frames=[1, 7],
        packing_length=[50, 300, 2000],
        packing_strategy=["sequential"],
    )
    if random.random() < 0.95:  # without a cap, large photos take most of the time
        options["image_max_token_num"] = random.choice([4, 16, 64, 100, 256, 1024])
    return options | dict.fromkeys(random.choice([[], [], ["packing"], ["packing"], ["padding_free"]]), True)


@cache
def _load(folder, model):
    from swift.model import get_processor

    processor = get_processor(str(folder / model), model_type=MODEL_TYPES[model], use_hf=True)
    return processor, random_model(folder / model)


@cache
def _default_variables():
    from qwen_vl_utils import vision_process

    return {name: getattr(vision_process, name.upper()) for name in VARIABLES}


def _template(options, folder):
    from qwen_vl_utils import vision_process
    from swift.arguments import TemplateArguments
    from swift.template import TEMPLATE_MAPPING, get_template

    processor, model = _load(folder, options["model"])
    for name, default in _default_variables().items():  # as the trainer does with its variables, but only once
        setattr(vision_process, name.upper(), options.get(name, default))
    strategy = options.get("truncation_strategy", "raise")
    given = {
        name: options[name] for name in ("max_length", "max_pixels", "agent_template", *THINKING) if name in options
    }
    name = MODEL_TYPES[options["model"]].removesuffix("_moe")
    arguments = SimpleNamespace(
        template_meta=TEMPLATE_MAPPING[name],
        loss_scale=options.get("loss_scale", "default"),
        disable_ignore_empty_think=options.get("disable_ignore_empty_think", False),
    )
    TemplateArguments._set_loss_scale(arguments)
    given["loss_scale"] = arguments.loss_scale
    template = get_template(processor, options.get("system"), template_type=name, truncation_strategy=strategy, **given)
    template.padding_free = options.get("padding_free", False) or options.get("packing", False)
    template.set_mode("train")
    template.model = model
    return template


def run(rows, options, folder):
    from swift.dataset import MessagesPreprocessor

    template, results, features = _template(options, folder), [], []
    for row in rows:
        try:
            native = MessagesPreprocessor().preprocess({"messages": row["conversations"]} | media_paths(row, folder))
            feature = template.encode(native, return_length=True)
        except Exception as error:
            results.append({"outcome": "rejected", "why": repr(error)})
            continue
        frames = [_frames(video) for video in native["videos"]]
        patch = template.processor.image_processor.patch_size
        results.append(encoded_row(feature["input_ids"], feature["labels"], feature, patch, frames))
        features.append(feature)
    try:
        batch = _collate(template, features, options) if features else None
    except (RuntimeError, TypeError, StopIteration):
        batch = None
    return {"rows": results, "batch": batch}


def _frames(video):
    from qwen_vl_utils.vision_process import VIDEO_READER_BACKENDS

    if isinstance(video, list):
        return [*range(len(video)), *[len(video) - 1] * (len(video) % 2)]
    return VIDEO_READER_BACKENDS["decord"]({"video": video})[1]["frames_indices"]


def _collate(template, features, options):
    from swift.dataset.packing import calculate_matched_group

    if not options.get("packing"):
        return integer_tensors(template.data_collator(features))
    template.packing = True
    packs, _ = calculate_matched_group(
        [(feature, feature["length"]) for feature in features],
        options.get("packing_length", template.max_length),
        strategy=options.get("packing_strategy", "binpack"),
    )
    return stacked([integer_tensors(template.data_collator([[feature for feature, _ in pack]])) for pack in packs])
