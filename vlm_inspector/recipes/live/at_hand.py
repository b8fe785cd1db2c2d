"""A trainer that is starting in the background, to be used or to be compared with."""

from collections.abc import Mapping

from vlm_inspector.recipes.live.host import Launch, Opening
from vlm_inspector.recipes.live.recipe import LiveRecipe, live_recipe


class AtHand:
    def __init__(self, launch: Launch, options: Mapping[str, object]) -> None:
        self.launch, self._options, self._opening = launch, options, Opening(launch)

    def recipe(self) -> LiveRecipe:
        """Waits for the trainer. Raises InspectorError if it does not start."""
        return live_recipe(self._opening.wait(), self._opening).changed(self._options)
