"""What every engine is: it streams an answer and scores a sample."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from msgspec import Struct

from vlm_inspector.encoding import Encoding, Visual
from vlm_inspector.errors import InspectorError
from vlm_inspector.inference.results import Blank, Sampling
from vlm_inspector.recipes import Recipe
from vlm_inspector.sample import Media, Sample

if TYPE_CHECKING:
    from torch import Tensor

# A target's loss, and the likeliest ids with their log-probabilities.
Prediction: TypeAlias = tuple[float, list[tuple[int, float]]]


class Request(Struct):
    encoding: Encoding
    media: list[Media]
    blanks: tuple[Blank, ...] = ()

    def blanks_of(self, visual: Visual) -> list[Blank]:
        return [blank for blank in self.blanks if blank.media == visual.media]


class Engine(ABC):
    """Serves one request at a time. Its work is done in generators, so that it can cross into a ZeroGPU process."""

    name: str
    device: str
    context: int  # the most tokens that the model takes
    token_count: int  # the ids that have an embedding
    stop_ids: frozenset[int]

    @abstractmethod
    def recipe(self, options: Mapping[str, object]) -> Recipe[Any]:
        """The recipe whose tokens this model takes."""

    @abstractmethod
    def prompt(self, sample: Sample, recipe: Any) -> Encoding:
        """The sample's turns as the model is served them, ready for an answer."""

    @abstractmethod
    def generate(self, request: Request, sampling: Sampling) -> Generator[int, None, None]:
        """Each new token, the stop token included."""

    @abstractmethod
    def predict(self, request: Request, targets: dict[int, int], top: int) -> Generator[Prediction, None, None]:
        """For each rising index of `input_ids` in `targets`, how well the tokens before it predict that id."""

    @abstractmethod
    def embed(self, request: Request) -> Generator["Tensor", None, None]:
        """What the language model receives for the request's one image, in float32 on the CPU."""

    def prefetch(self, request: Request) -> None:  # noqa: B027
        """Start on the request's pixels, without waiting. Any thread may call it."""

    def release(self) -> None:  # noqa: B027
        """Drop everything that can be built again."""


def refuse_weights(faults: list[str]) -> None:
    if faults:
        more = f"; and {len(faults) - 3} more" if len(faults) > 3 else ""
        raise InspectorError(f"The weights do not fit the checkpoint's config: {'; '.join(faults[:3])}{more}.")
