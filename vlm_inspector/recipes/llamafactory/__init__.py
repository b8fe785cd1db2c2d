"""LLaMA-Factory's supervised fine-tuning, preference pairs and KTO."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

from vlm_inspector.encoding import NO_MEDIA, Batch, Encoding, Fate, Kind, Rejection, Stretch, Visual, merged
from vlm_inspector.families import qwen_vl
from vlm_inspector.recipes.base import Recipe
from vlm_inspector.recipes.draft import Draft, Fill, Part, index_of, media_block
from vlm_inspector.recipes.kit.family import TITLES, fill, is_frame_list, no_folder
from vlm_inspector.recipes.kit.tools import not_modelled
from vlm_inspector.recipes.llamafactory.batch import LlamaFactoryCollator
from vlm_inspector.recipes.llamafactory.cutting import UncutRow, shares
from vlm_inspector.recipes.llamafactory.loader import DIALECT
from vlm_inspector.recipes.llamafactory.media import (
    TakenFrames,
    frame_size,
    image_size,
    sampling,
    stated_seconds,
)
from vlm_inspector.recipes.llamafactory.options import MULTIPLE, LlamaFactoryOptions, option_remarks
from vlm_inspector.recipes.llamafactory.pairs import encode_preference
from vlm_inspector.recipes.llamafactory.text import RoundWriter
from vlm_inspector.recipes.padding import round_up
from vlm_inspector.sample import ASSISTANT, SYSTEM, TOOL, TOOL_CALL, TOOL_ROLES, USER, Media, Remark, Sample, Task
from vlm_inspector.vocab import Vocabulary

# A call stands in an answer's place, and its result in a question's.
_PLACES = {role: {TOOL_CALL: ASSISTANT, TOOL: USER}[meant] for role, meant in TOOL_ROLES.items()}


class LlamaFactory(Recipe[LlamaFactoryOptions]):
    name = "llamafactory"
    model = TITLES
    trainer = "LLaMA-Factory 0.9.5"
    options_type = LlamaFactoryOptions
    control_tokens = qwen_vl.CONTROL_TOKENS
    bad_media_fate = Fate.STOPS
    dialect = DIALECT
    reserved_text = ("<audio>",)
    feeds_dummy_image = True
    fixes: ClassVar = {
        "video-timing": "Give a row one MP4 video, in its first question. For Qwen2.5-VL, keep video_fps at 2 or less.",
        "feature-count-mismatch": "Encode a video again as a plain MP4, and type no placeholder token in the text.",
        "option-ignored": "Keep image_max_pixels at the processor's minimum or above.",
        "attention-mask-wrong": "Pack with neat_packing and flash_attn fa2.",
    }

    def __init__(self, options: LlamaFactoryOptions) -> None:
        super().__init__(options)
        self.family, self.box_frame = options.family, options.family.box_frame
        self.frame_list_fps = options.video_fps

    def default_vocabulary(self) -> Vocabulary:
        """transformers 5.6.0 takes the class that the checkpoint names, which cuts Qwen3.5's text as Qwen2's."""
        return self.options.vocabulary()

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return self.default_vocabulary()

    @property
    def model_title(self) -> str:
        return self.options.model_title

    def remarks(self) -> list[Remark]:
        return option_remarks(self.options)

    def suggestions(self, code: str) -> list[dict[str, object]]:
        changes: dict[str, dict[str, object]] = {
            "packed-rows-mix": {"neat_packing": True},
            "template-labelled": {"template": self.family.template},
            "empty-reasoning": {"enable_thinking": None},
            "trainer-cannot-run": {"max_length": round_up(self.options.max_length, MULTIPLE)},
            "attention-mask-wrong": {"neat_packing": True, "flash_attn": "fa2"},
        }
        return [changes[code]] if code in changes else []

    @property
    def length_limit(self) -> int:
        """A pack always ends in at least one pad token."""
        return self.options.max_length - self.options.packs

    def encode(self, sample: Sample) -> Encoding:
        if sample.task is not Task.SUPERVISED:
            return encode_preference(sample, self._write, self.length_limit)
        written = self._write(sample)
        self._label_and_cut(written.encoding, written.rounds)
        return written.encoding

    def _write(self, sample: Sample, chosen: UncutRow | None = None) -> UncutRow:
        """A rejected side gets the prompt of the `chosen` one."""
        first = _first_question(sample)
        images, videos = sample.indices_of("image"), sample.indices_of("video")
        image_turns = _marked_turns(sample, first, "image", len(images))
        video_turns = _marked_turns(sample, first, "video", len(videos))
        _marked_turns(sample, first, "audio", 0)

        listed = [is_frame_list(sample.media[index]) for index in videos]
        if any(listed) and not listed[0]:
            raise Rejection(Fate.STOPS, "a video file is followed by a list of frames")

        options, family, media = self.options, self.family, sample.media
        visuals = {
            index: qwen_vl.cell_visual(index, image_size(self.opened(media[index]), options), family.cell)
            for index in images
        }
        samplings = [sampling(self.opened(no_folder(media[index], Fate.STOPS)), options) for index in videos]
        # Where every header states a duration, the placeholders are counted without decoding.
        by_header = all(stated_seconds(media[index]) is not None for index in videos)
        written = dict(visuals)
        for index, taken in zip(videos, samplings, strict=True):
            visuals[index] = self._video(index, media[index], taken.frames)
            written[index] = self._video(index, media[index], range(taken.asked)) if by_header else visuals[index]
        video_blocks, remarks = self._video_blocks(sample, samplings, video_turns, first, written)
        remarks += [
            _miscounted(media[index], written[index], visuals[index])
            for index in videos
            if written[index].features != visuals[index].features
        ]
        blocks = {
            "image": map(media_block, [qwen_vl.BLOCKS["image"]] * len(images), image_turns, images),
            "video": iter(video_blocks),
        }

        draft = Draft(self.vocabulary)
        writer = RoundWriter(draft, sample, blocks, options)
        writer.prompt_thinks = chosen.prompt_thinks if chosen else None
        rounds = writer.rounds(first, family.system if options.default_system is None else options.default_system)
        encoding = draft.finish(self._fills(draft, written), list(visuals.values()))
        encoding.remarks = remarks + writer.remarks
        placed = [(draft.position(a), draft.position(b), draft.position(c)) for a, b, c in rounds]
        return UncutRow(encoding, placed, writer.prompt_thinks)

    def _video(self, index: int, video: Media, frames: Sequence[int]) -> Visual:
        return qwen_vl.cell_visual(index, frame_size(video, len(frames), self.options), self.family.cell, frames)

    def _video_blocks(
        self,
        sample: Sample,
        samplings: Sequence[TakenFrames],
        turns: Sequence[int],
        first: int,
        written: dict[int, Visual],
    ) -> tuple[list[Part], list[Remark]]:
        blocks, remarks = [], []
        videos = sample.indices_of("video")
        for index, taken, turn in zip(videos, samplings, turns, strict=True):
            video, text = sample.media[index], qwen_vl.BLOCKS["video"]
            faults = []
            if self.family.writes_times:
                stamps = _borrowed_stamps(samplings, written[videos[0]].pictures // 2, turn - first, video.name)
                text = text.join([*stamps, ""])
                if stamps != qwen_vl.time_stamps(taken.seconds)[: written[index].pictures // 2]:
                    faults.append(
                        f"is written with the length of the row's first video and the times of video {turn - first + 1}"
                    )
            elif self.family.time_steps_a_second and len(taken.frames) > 2 and not taken.whole_seconds_a_pair:
                faults.append(
                    f"is sampled {taken.rate:.3g} times a second; above 2, all frames share one time position"
                )
            if video.stated_frames == 0 and video.frame_count > len(taken.frames):
                faults.append(f"states no frame count, so only its first {self.options.video_maxlen} frames are taken")
            blocks.append(media_block(text, turn, index))
            remarks += [Remark("video-timing", f"{video.name} {fault}.", turn, index) for fault in faults]
        return blocks, remarks

    def _fills(self, draft: Draft, visuals: dict[int, Visual]) -> dict[int, list[Fill]]:
        """The trainer expands markers as text, so a typed placeholder stays one token that stands for nothing."""
        pads = {kind: self.ids[pad] for kind, pad in qwen_vl.PADS.items()}
        fills = {index: [Fill(pad, 1, NO_MEDIA)] for pad in pads.values() for index in index_of(draft.tokens, pad)}
        for span in draft.spans if visuals else ():
            if span.media is not None and span.kind is Kind.MEDIA:
                visual = visuals[span.media]
                in_pairs = self.family.writes_times and visual.kind == "video"
                for pair, index in enumerate(index_of(draft.tokens, pads[visual.kind], span.start, span.stop)):
                    fills[index] = [fill(visual, self.ids, self.family.cell, pair if in_pairs else None)]
        return fills

    def _label_and_cut(self, encoding: Encoding, rounds: Sequence[tuple[int, int, int]]) -> None:
        options, room = self.options, self.length_limit
        if options.train_on_prompt:
            encoding.trained = [(0, encoding.full_length)]
        else:
            encoding.trained = [(middle, end) for _, middle, end in (rounds[-1:] if options.mask_history else rounds)]
        if encoding.full_length <= room:
            return
        kept: list[Stretch] = []
        for start, middle, end in reversed(rounds) if options.mask_history else rounds:
            source, target = shares(middle - start, end - middle, room)
            kept += [(start, start + source), (middle, middle + target)]
            room -= source + target
        encoding.kept = merged(kept)

    def collate(self, samples: Sequence[Sample], encodings: Sequence[Encoding]) -> Batch:
        return LlamaFactoryCollator(self.options, self.ids, samples, encodings).batch()


def _first_question(sample: Sample) -> int:
    for number, turn in enumerate(sample.turns):
        if turn.calls:
            raise not_modelled(f"turn {number + 1} has `tool_calls`, and so needs formatting: openai", number)
    roles = [_PLACES.get(turn.role, turn.role) for turn in sample.turns]
    first = int(roles[:1] == [SYSTEM])
    if len(roles) == first or roles[first:] != [USER, ASSISTANT] * ((len(roles) - first) // 2):
        cause = "role-order" if {SYSTEM, USER, ASSISTANT}.issuperset(roles) else "unknown-role"
        raise Rejection(Fate.SKIPPED, "its turns are not questions and answers in pairs", cause)
    return first


def _marked_turns(sample: Sample, first: int, kind: str, files: int) -> list[int]:
    """The turn of each marker of this kind. One in the system text is plain text."""
    marker = f"<{kind}>"
    turns = [index for index, turn in enumerate(sample.turns[first:], first) for _ in range(turn.text.count(marker))]
    if len(turns) != files:
        why = f"the row has {files} {kind} file(s) and {len(turns)} {marker} marker(s)"
        raise Rejection(Fate.STOPS, why, "placeholder-mismatch")
    return turns


def _miscounted(video: Media, written: Visual, decoded: Visual) -> Remark:
    cause = f"states {video.stated_frames:,} frames" if video.stated_frames else "states no frame count"
    message = (
        f"{video.name} {cause}, and {video.frame_count:,} decode. The trainer writes {written.features:,} placeholders "
        f"for {written.pictures} frames, but gets {decoded.features:,} features from {decoded.pictures}, and the run "
        "stops."
    )
    return Remark("feature-count-mismatch", message, media=written.media)


def _borrowed_stamps(samplings: Sequence[TakenFrames], pairs: int, message: int, name: str) -> list[str]:
    """The trainer takes the length from the first video, and looks the times up by the number of the message."""
    stamps = qwen_vl.time_stamps(samplings[message].seconds)[:pairs] if message < len(samplings) else []
    if len(stamps) < pairs:
        why = (
            f"the marker of {name} is in message {message + 1}, so the trainer wants {pairs} frame time(s) from the "
            f"row's video {message + 1}, which has {len(stamps)} (IndexError)"
        )
        raise Rejection(Fate.STOPS, why, "video-timing")
    return stamps
