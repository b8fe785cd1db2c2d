"""NVILA and NVILA-Lite in VILA."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, ClassVar, TypeVar

from msgspec import Meta
from msgspec.structs import replace

from vlm_inspector import limits
from vlm_inspector.encoding import ADDED_TURN, Batch, Encoding, Fate, Grid, Patches, Rejection, Stretch, Visual
from vlm_inspector.geometry.frames import evenly_spaced, from_the_start
from vlm_inspector.geometry.tiles import S2_MIN_TILES, describe_tiles, dynamic_s2_grids, tile_grids
from vlm_inspector.recipes import chatml
from vlm_inspector.recipes.base import Recipe
from vlm_inspector.recipes.draft import Draft, Fill, Part, content, index_of, media_block, stripped, template
from vlm_inspector.recipes.kit.dialect import llava_dialect
from vlm_inspector.recipes.options import Frames, Length, Options, Tiles, option
from vlm_inspector.recipes.padding import padded_tensors
from vlm_inspector.sample import ASSISTANT, IMAGE_MARKER, SYSTEM, USER, VIDEO_MARKER, Media, Remark, Sample
from vlm_inspector.vocab import Vocabulary, load_vocabulary, numbered, qwen_vocabulary

SIDE = 448
PAD, SENTINEL, IMAGE, VIDEO = "[PAD]", "<vila/sentinel>", "<image>", "<vila/video>"
DEFAULT_SYSTEM = "You are a helpful assistant"

MaxLength = Annotated[Length, option("Longer rows are cut", "model_max_length")]


class NvilaOptions(Options, frozen=True, kw_only=True):
    max_length: MaxLength = 8192
    max_tiles: Annotated[Tiles, option("The most tiles for an image", budget=True)] = 12
    max_num_images: Annotated[
        Annotated[int, Meta(ge=0, le=limits.ROW_MEDIA)] | None, option("Keep only this many images")
    ] = None
    num_video_frames: Annotated[Frames, option("Frames for each video", budget=True)] = 8
    video_as_images: Annotated[bool, option("Tile each frame like an image, as VILA does since June 2025", None)] = (
        False
    )
    fps: Annotated[float, Meta(ge=0, le=1000), option("With video_as_images, frames a second from the start")] = 0.0
    video_max_tiles: Annotated[Tiles, option("The most tiles for a frame, without video_as_images")] = 1
    system_prompt: Annotated[str | None, option("In place of the default one")] = None
    no_system_prompt: Annotated[bool, option("Leave the system turn empty")] = False


class NvilaLiteOptions(NvilaOptions, frozen=True, kw_only=True):
    max_length: MaxLength = 4096
    min_tiles: Annotated[Tiles, option("The fewest tiles for an image")] = 1


VilaOptionsT = TypeVar("VilaOptionsT", bound=NvilaOptions)


class Vila(Recipe[VilaOptionsT]):
    trainer = "VILA b760c34"
    control_tokens = (chatml.END_OF_TEXT, chatml.START, chatml.END, "[BOS]", PAD, SENTINEL, IMAGE, VIDEO)
    view_patches: ClassVar[Patches]  # of a view on its own
    dialect = llava_dialect("image", "images", "video")
    adds_missing_markers = True
    loads_broken_images = True
    feeds_dummy_image = True
    video_decoder = "opencv"
    fixes: ClassVar = {
        "answer-unlabelled": "VILA masks an answer's tokens where they equal the next ones of its template, such as "
        "a lone newline. Reword the answer, or mask by turn in preprocess_conversation."
    }

    @property
    def least_frames(self) -> int:
        return self.options.num_video_frames

    def suggestions(self, code: str) -> list[dict[str, object]]:
        return [{"max_num_images": None}] if code == "media-capped" else []

    def remarks(self) -> list[Remark]:
        options = self.options
        if options.fps and not options.video_as_images:
            return [Remark("option-ignored", "fps has no effect without video_as_images; num_video_frames decides.")]
        if options.video_max_tiles > 1 and options.video_as_images:
            return [Remark("option-ignored", "video_max_tiles has no effect with video_as_images; max_tiles decides.")]
        return []

    @abstractmethod
    def tiled(self, index: int, media: Media, most: int, frames: Sequence[int] = ()) -> Visual: ...

    @abstractmethod
    def image_fills(self, visual: Visual) -> list[list[Fill]]:
        """What each of a tiled visual's image tokens becomes."""

    @abstractmethod
    def first_turn(self, question: Part, images: list[Visual], videos: list[Visual]) -> list[Part]: ...

    @abstractmethod
    def tiled_video(self, index: int, media: Media, frames: list[int]) -> Visual:
        """With `video_max_tiles` above 1."""

    def default_vocabulary(self) -> Vocabulary:
        return qwen_vocabulary(numbered(chatml.FIRST_ADDED_ID, self.control_tokens))

    @cached_property
    def vocabulary(self) -> Vocabulary:
        if self.options.tokenizer:
            return load_vocabulary(self.options.tokenizer, add_if_missing=(SENTINEL, IMAGE, VIDEO))
        return self.default_vocabulary()

    @cached_property
    def newline(self) -> Fill:
        """The model puts one after each image, tile of Lite, or frame."""
        return Fill(self.vocabulary.encode("\n")[0])

    def encode(self, sample: Sample) -> Encoding:
        self._refuse_roles(sample)
        options = self.options
        images = [
            self.image_visual(index, self.opened(sample.media[index]))
            for index in sample.indices_of("image")[: options.max_num_images]
        ]
        remarks = [
            Remark("media-capped", f"max_num_images leaves out {sample.media[index].name}.", media=index)
            for index in sample.indices_of("image")[len(images) :]
        ]
        videos = [self._video(index, self.opened(sample.media[index])) for index in sample.indices_of("video")]
        if options.video_as_images:
            images, videos = images + videos, []
        bodies = [
            [content(_without_markers(turn.text), index, turn.role == ASSISTANT)]
            for index, turn in enumerate(sample.turns)
        ]
        bodies[0] = stripped(self.first_turn(bodies[0][0], images, videos))
        if videos and options.video_max_tiles > 1:
            for other in videos[1:]:  # sampled, then forgotten
                other.grids, other.features, other.arithmetic = (), 0, "dropped"
            visuals, images, videos = videos, videos[:1], []
            message = "With video_max_tiles above 1, the frames stand after the question."
            remarks.append(Remark("marker-moved", message, 0, images[0].media))
        elif images and videos:
            raise Rejection(Fate.STOPS, "the video's frames overwrite the image's tiles, so the model raises")
        else:
            visuals = images + videos

        draft = Draft(self.vocabulary)
        draft.write(self.chat([turn.role for turn in sample.turns], bodies))
        labelled = _unmatched(draft.tokens, self._template(sample, bodies))
        fills = self.fills(draft, images, videos)
        fills |= {index: [] for index in draft.indices(self.ids[PAD])}
        encoding = draft.finish(fills, visuals)
        encoding.trained = draft.placed(draft.without(labelled, fills))
        encoding.remarks = remarks
        # The collator cuts before media are expanded, and the model cuts again after.
        encoding.cut_at(min(options.max_length, draft.position(options.max_length)))
        if len(draft.tokens) > options.max_length:
            _drop_media_after(encoding, draft.position(options.max_length))
        return encoding

    def _refuse_roles(self, sample: Sample) -> None:
        roles = [turn.role for turn in sample.turns]
        if roles[0] != USER:
            cause = {SYSTEM: None, ASSISTANT: "role-order"}.get(roles[0], "unknown-role")
            raise Rejection(Fate.SWAPPED, "the first turn is not the user's", cause, turn=0)
        if unknown := [role for role in roles if role not in (SYSTEM, USER, ASSISTANT)]:
            raise Rejection(Fate.SWAPPED, f"a turn has the role {unknown[0]!r}", "unknown-role")
        if self.options.no_system_prompt and self.options.system_prompt is not None:
            raise Rejection(Fate.SWAPPED, "system_prompt and no_system_prompt are both set")
        if self.options.no_system_prompt and SYSTEM in roles:
            raise Rejection(Fate.SWAPPED, "no_system_prompt is set and the row has a system turn", "role-order")

    def image_visual(self, index: int, image: Media) -> Visual:
        return self.tiled(index, image, self.options.max_tiles)

    def _video(self, index: int, video: Media) -> Visual:
        options = self.options
        frames = evenly_spaced(video.frame_count, options.num_video_frames)
        if options.video_as_images:
            if options.fps > 0:
                frames = from_the_start(video.frame_count, video.fps, options.fps, options.num_video_frames)
            return self.tiled(index, video, options.max_tiles, frames)
        return self.tiled_video(index, video, frames) if options.video_max_tiles > 1 else self.untiled(index, frames)

    def untiled(self, index: int, frames: Sequence[int] = ()) -> Visual:
        """One view for each picture."""
        grid = Grid("frame" if frames else "image", SIDE, SIDE)
        return self._visual(index, (grid,), 1, "1 view", frames)

    def _visual(self, index: int, grids: tuple[Grid, ...], views: int, words: str, frames: Sequence[int]) -> Visual:
        per_view = self.view_patches.columns * self.view_patches.rows
        if frames:
            views, words = views * len(frames), f"{len(frames)} frames × {words}"
        return Visual(index, grids, views * per_view, f"{words} × {per_view}", frames)

    def chat(self, roles: Sequence[str], bodies: Sequence[list[Part]]) -> list[Part]:
        """The template, with a system turn in front unless the roles start with one."""
        system = "" if self.options.no_system_prompt else self.options.system_prompt
        opening = content(DEFAULT_SYSTEM if system is None else system.strip(), ADDED_TURN)
        parts = [] if roles[0] == SYSTEM else chatml.turn_parts(SYSTEM, [opening], ADDED_TURN)
        for index, role in enumerate(roles):
            parts += chatml.turn_parts(role, bodies[index], index)
        return parts

    def fills(self, draft: Draft, images: list[Visual], videos: list[Visual]) -> dict[int, list[Fill]]:
        per_view = self.view_patches.columns * self.view_patches.rows
        frames = [
            [
                fill
                for frame in range(video.pictures)
                for fill in (Fill(self.ids[VIDEO], per_view, video.media, self.view_patches, frame), self.newline)
            ]
            for video in videos
        ]
        fills: dict[int, list[Fill]] = {}
        for token, expansions in (
            (IMAGE, [each for image in images for each in self.image_fills(image)]),
            (VIDEO, frames),
        ):
            indices = draft.indices(self.ids[token])
            if len(indices) != len(expansions):
                why = f"the row has {len(indices)} {token} tokens for {len(expansions)} pictures"
                raise Rejection(Fate.STOPS, why, "placeholder-mismatch")
            fills.update(zip(indices, expansions, strict=True))
        return fills

    def _template(self, sample: Sample, bodies: list[list[Part]]) -> list[int]:
        """The row with a sentinel for each answer, less every sentinel and the token after it."""
        roles = [turn.role for turn in sample.turns]
        blanked = [
            [template(SENTINEL, 0)] if role == ASSISTANT else body for role, body in zip(roles, bodies, strict=True)
        ]
        ids = self.vocabulary.encode("".join([part.text for part in self.chat(roles, blanked)]))
        dropped = {index + step for index in index_of(ids, self.ids[SENTINEL]) for step in (0, 1)}
        return [token for index, token in enumerate(ids) if index not in dropped]

    def collate(self, samples: Sequence[Sample], encodings: Sequence[Encoding]) -> Batch:
        views = sum(visual.views for encoding in encodings for visual in encoding.visuals)
        return Batch(padded_tensors(encodings, self.ids[PAD]), {"media": [(views, 3, SIDE, SIDE)]} if views else {})


class Nvila(Vila[NvilaOptions]):
    name = "nvila"
    model = "NVILA"
    options_type = NvilaOptions
    view_patches = Patches(0, 16, 16)

    def remarks(self) -> list[Remark]:
        if self.options.max_tiles >= S2_MIN_TILES:
            return super().remarks()
        message = f"Dynamic-S2 wants at least {S2_MIN_TILES} tiles, so with a lower max_tiles every image gets one."
        return [*super().remarks(), Remark("option-ignored", message)]

    def tiled(self, index: int, media: Media, most: int, frames: Sequence[int] = ()) -> Visual:
        if frames and len(frames) < self.options.num_video_frames:
            why = (
                f"{media.name} gives {len(frames)} frames at this fps, for {self.options.num_video_frames} image tokens"
            )
            raise Rejection(Fate.STOPS, why, "video-too-short")
        grids = dynamic_s2_grids(media.width, media.height, most, SIDE)
        return self._visual(index, grids, grids[-1].views, f"{grids[-1].columns} × {grids[-1].rows} tiles", frames)

    def tiled_video(self, index: int, media: Media, frames: list[int]) -> Visual:
        raise Rejection(Fate.SWAPPED, "video_max_tiles above 1 fails with Dynamic-S2")

    def image_fills(self, visual: Visual) -> list[list[Fill]]:
        largest = visual.grids[-1]
        patches = Patches(None, largest.columns * self.view_patches.columns, largest.rows * self.view_patches.rows)
        return [
            [Fill(self.ids[IMAGE], patches.columns * patches.rows, visual.media, patches, frame), self.newline]
            for frame in range(visual.pictures)
        ]

    def first_turn(self, question: Part, images: list[Visual], videos: list[Visual]) -> list[Part]:
        blocks = [media_block(IMAGE * image.pictures, 0, image.media) for image in images]
        return [*blocks, *(media_block(VIDEO, 0, video.media) for video in videos), question]


class NvilaLite(Vila[NvilaLiteOptions]):
    name = "nvila-lite"
    model = "NVILA-Lite"
    options_type = NvilaLiteOptions
    view_patches = Patches(0, 11, 11, overhang=1 / 3)  # 32 patches are padded to 33, then folded by 3

    def tiled(self, index: int, media: Media, most: int, frames: Sequence[int] = ()) -> Visual:
        grids = tile_grids(media.width, media.height, self.options.min_tiles, most, SIDE)
        return self._visual(index, grids, sum(grid.views for grid in grids), describe_tiles(grids), frames)

    def tiled_video(self, index: int, media: Media, frames: list[int]) -> Visual:
        return self.tiled(index, media, self.options.video_max_tiles, frames)

    def image_fills(self, visual: Visual) -> list[list[Fill]]:
        count = self.view_patches.columns * self.view_patches.rows
        return [
            [
                Fill(self.ids[IMAGE], count, visual.media, replace(self.view_patches, grid=number, view=view), frame),
                self.newline,
            ]
            for frame in range(visual.pictures)
            for number, grid in enumerate(visual.grids)
            for view in range(grid.views)
        ]

    def first_turn(self, question: Part, images: list[Visual], videos: list[Visual]) -> list[Part]:
        if not videos or self.options.video_max_tiles == 1:
            blocks = [media_block(f"{IMAGE}\n" * image.views, 0, image.media) for image in images]
            return [*blocks, *(media_block(VIDEO, 0, video.media) for video in videos), question]
        # VILA splits the text at its image tokens and slots one frame into each gap; the rest go last.
        newline = template("\n", 0)
        pieces: list[list[Part]] = [[], *([newline] for image in images for _ in range(image.views))]
        pieces[-1].append(question)
        video = videos[0]
        for frame in range(video.pictures):
            pieces.insert(2 * frame + 1, [media_block(f"{IMAGE}\n" * (video.views // video.pictures), 0, video.media)])
        return [part for piece in pieces for part in piece]


def _without_markers(text: str) -> str:
    for marker in (IMAGE_MARKER, VIDEO_MARKER):
        text = text.replace(f"{marker}\n", "").replace(f"\n{marker}", "").replace(marker, "")
    return text.replace(IMAGE, "").replace(VIDEO, "").strip()


def _unmatched(tokens: list[int], pattern: list[int]) -> list[Stretch]:
    """Walk the row with a pointer into the template: whatever is not next there is trained."""
    unmatched = []
    at = 0
    for wanted in pattern:
        if at < len(tokens) and tokens[at] != wanted:
            found = next(index_of(tokens, wanted, at), len(tokens))
            unmatched.append((at, found))
            at = found
        at += 1
    return [*unmatched, (at, len(tokens))] if at < len(tokens) else unmatched


def _drop_media_after(encoding: Encoding, position: int) -> None:
    """Files whose every token falls to the collator's cut are never encoded."""
    written = {run.media for run in encoding.runs}
    reached = {run.media for run in encoding.runs if run.start < position}
    for visual in encoding.visuals:
        if visual.media in written - reached:
            visual.grids, visual.features, visual.arithmetic = (), 0, "dropped"
