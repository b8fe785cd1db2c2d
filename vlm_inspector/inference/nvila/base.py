"""What both of NVILA's engines share: the recipe, the prompt at inference, and the pixels."""

from collections.abc import Mapping
from typing import Any

import torch
from msgspec.structs import replace

from vlm_inspector.encoding import Encoding, Visual
from vlm_inspector.errors import InspectorError
from vlm_inspector.geometry.frames import evenly_spaced
from vlm_inspector.inference.conversation import placed
from vlm_inspector.inference.engine import Engine, Request
from vlm_inspector.inference.nvila.network import Network
from vlm_inspector.inference.nvila.views import Cutter
from vlm_inspector.recipes import Recipe, chatml, load_recipe
from vlm_inspector.recipes.draft import Draft, Part, content, media_block, stripped
from vlm_inspector.recipes.vila import IMAGE, VIDEO, Vila
from vlm_inspector.sample import ASSISTANT, Sample

LONGEST_CONTEXT = 32_768


class NvilaEngine(Engine):
    def __init__(self, network: Network) -> None:
        self.network = network
        self.cutter = Cutter()
        self.context = min(network.config.max_position_embeddings, LONGEST_CONTEXT)
        self.token_count = network.config.vocab_size
        self.ids = self.recipe({}).ids
        self.stop_ids = frozenset([self.ids[chatml.END]])

    def recipe(self, options: Mapping[str, object]) -> Recipe[Any]:
        if options.get("tokenizer"):
            raise InspectorError("A model takes its own tokenizer: leave out the option tokenizer.")
        own = self.network.checkpoint.options
        return load_recipe(self.network.checkpoint.recipe, {**own, **options, "tokenizer": own.get("tokenizer")})

    def prompt(self, sample: Sample, recipe: Vila[Any]) -> Encoding:
        """Unlike in training, media stay where they are put, only a lone image is tiled, and nothing is cut."""
        visuals: list[Visual] = []
        bodies = []
        for turn, pieces in enumerate(placed(sample)):
            body: list[Part] = []
            for piece in pieces:
                if isinstance(piece, int):
                    visual, block = _shown(sample, piece, recipe)
                    visuals.append(visual)
                    body.append(replace(block, turn=turn))
                else:  # the model puts its own newline after each picture
                    text = piece.removeprefix("\n") if body else piece
                    body.append(content(text.replace(VIDEO, ""), turn))
            bodies.append(stripped(body))
        draft = Draft(recipe.vocabulary)
        draft.write([*recipe.chat([turn.role for turn in sample.turns], bodies), chatml.header(ASSISTANT, len(bodies))])
        images = [visual for visual in visuals if visual.kind == "image"]
        videos = [visual for visual in visuals if visual.kind == "video"]
        return draft.finish(recipe.fills(draft, images, videos), visuals)

    def prefetch(self, request: Request) -> None:
        for visual in request.encoding.visuals:
            if visual.grids:
                self.cutter.start(request, visual)

    def encode_views(self, request: Request, visual: Visual) -> torch.Tensor:
        return self.network.vision.forward(torch.from_numpy(self.cutter.views(request, visual)), visual.grids)

    def release(self) -> None:
        self.cutter.clear()


def _shown(sample: Sample, index: int, recipe: Vila[Any]) -> tuple[Visual, Part]:
    media = recipe.opened(sample.media[index])
    if media.kind == "video":
        frames = evenly_spaced(media.frame_count, recipe.options.num_video_frames)
        return recipe.untiled(index, frames), media_block(VIDEO, 0, index)
    if len(sample.indices_of("image")) > 1:
        return recipe.untiled(index), media_block(IMAGE, 0, index)
    visual = recipe.tiled(index, media, recipe.options.max_tiles)
    return visual, recipe.first_turn(content("", 0), [visual], [])[0]


def visuals_before(encoding: Encoding, end: int) -> list[Visual]:
    """Those with a token before this position, in the order of their first tokens."""
    by_media = {visual.media: visual for visual in encoding.visuals}
    return [by_media[media] for media in dict.fromkeys(run.media for run in encoding.runs if run.start < end)]
