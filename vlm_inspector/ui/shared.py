"""What every tab is given."""

import uuid
from collections.abc import Mapping

import gradio as gr
import msgspec

from vlm_inspector.sample import Sample
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.state import Current, Draft
from vlm_inspector.ui.views import mount


class Shared:
    """For ordinary Gradio events. A mounted view has the same in `vi.app`: `state`, `subscribe` and `open`.

    button.click(lambda value: shared.read(value).draft.sample(shared.policy), shared.current, ...)
    button.click(lambda: shared.opening(sample), None, shared.opener, api_visibility="private")
    """

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.current: gr.HTML = mount("current.js")
        self.opener: gr.HTML = mount("opener.js")

    @staticmethod
    def read(value: str) -> Current:
        """The sample, recipe and options, from the value of the input `current`."""
        return msgspec.json.decode(value, type=Current)

    @staticmethod
    def opening(sample: Sample, recipe: str | None = None, options: Mapping[str, object] | None = None) -> str:
        """The value for the output `opener` that shows a sample in Inspect, under the current recipe or this one."""
        # The nonce makes it a change even when the same sample is opened twice.
        request = {"draft": Draft.of(sample), "recipe": recipe, "options": options, "nonce": uuid.uuid4().hex}
        return msgspec.json.encode(request).decode()
