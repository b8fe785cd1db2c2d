"""The Model tab: ask a model about the sample in Inspect, and see its loss on the labels."""

from collections.abc import Callable, Iterator
from threading import Event
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from vlm_inspector import inference
from vlm_inspector.errors import InspectorError
from vlm_inspector.inference import Model, Offer, Sampling
from vlm_inspector.inference.results import Difference
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import Recipe
from vlm_inspector.recipes.options import describe
from vlm_inspector.render.payload import row_payload
from vlm_inspector.sample import Sample, Turn
from vlm_inspector.ui import jobs, visitors
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.state import Current, EditorSample
from vlm_inspector.ui.tabs.inspect.tab import picture_call
from vlm_inspector.ui.tabs.model import samples as model_samples
from vlm_inspector.ui.tabs.model.host import Host
from vlm_inspector.ui.tabs.model.jobs import ModelJob, follow, stop
from vlm_inspector.ui.tabs.model.replies import JobState, ModelStatus, ModelTokens, Scored
from vlm_inspector.ui.views import View

LONGEST_SHARED_ANSWER = 1024  # tokens, since other visitors wait for it


class ModelChoice(Struct):
    name: str  # empty for the default model
    engine: str


class ModelRequest(Struct):
    model: str
    current: Current


class ChatRequest(ModelRequest):
    continues: bool  # the chat starts with the sample's own turns, not with its media alone
    turns: list[Turn]
    sampling: Sampling


class ScoreRequest(ModelRequest):
    blank: bool


class TilesRequest(ModelRequest):
    position: int


class ChatExchange(Struct):
    draft: EditorSample
    question: str
    answer: str


class ModelData(Struct):
    offered: list[str] | None  # the only models that may be chosen
    fixed: bool
    longest: int | None  # answer
    sampling: Sampling = Sampling()
    engines: tuple[str, ...] = tuple(inference.ENGINES)


def view(policy: Policy) -> View:
    host = Host(policy)
    loader, asker = _Loader(policy, host), _Asker(policy, host)
    calls: list[Callable[[Any], object]] = [loader.status, loader.offer, loader.load, loader.unload]
    calls += [asker.tokens, asker.chat, asker.score, asker.tiles, asker.keep, follow, stop]
    offered, longest = (None, None) if policy.local else (list(policy.checkpoints), LONGEST_SHARED_ANSWER)
    return View("model", [*calls, picture_call(policy)], ModelData(offered, loader.is_fixed, longest))


class _Loader:
    def __init__(self, policy: Policy, host: Host) -> None:
        self._policy, self._host = policy, host
        self._failure: str | None = None
        self.is_fixed = inference.on_zero_gpu()  # there, a model can be loaded only while the app starts
        if self.is_fixed:
            try:
                host.load(host.offer("", "torch"), "torch", Event())
            except InspectorError as error:
                self._failure = str(error)

    def status(self, _: None) -> ModelStatus:
        unavailable = inference.missing_packages() or self._failure
        return {"unavailable": unavailable, "loaded": self._host.loaded, "loading": self._host.loading}

    def offer(self, choice: ModelChoice) -> Offer:
        if self.is_fixed:
            raise InspectorError("On ZeroGPU, the model is loaded when the app starts and cannot be changed.")
        return self._host.offer(choice.name, choice.engine)

    def load(self, choice: ModelChoice) -> str:
        def work(stop: Event) -> Iterator[JobState]:
            self._host.load(self.offer(choice), choice.engine, stop)
            yield JobState()

        return jobs.start(ModelJob(work, visitors.current(self._policy), outlasts_page=True))

    def unload(self, _: None) -> None:
        self._host.unload()


class _Asker:
    def __init__(self, policy: Policy, host: Host) -> None:
        self._policy, self._host = policy, host

    def tokens(self, request: ModelRequest) -> ModelTokens:
        """All that takes no pass of the model. It also starts on the pixels, while the user types."""
        with self._host.using(request.model) as model:
            sample, options = self._inputs(request, model)
            model.prefetch(sample, options)
            recipe = model.recipe(options)
            shown = self._shown_options(recipe, model)
            return {
                "row": row_payload(Inspection([sample], recipe, remedies=False)),
                "options": shown,
                "inspectable": self._may_inspect(recipe, shown),
                "question": model_samples.last_question(sample),
                "serving": _serving(model, sample, options),
            }

    def chat(self, request: ChatRequest) -> str:
        if not self._policy.local and request.sampling.max_new_tokens > LONGEST_SHARED_ANSWER:
            raise InspectorError(f"This app is shared, so an answer has at most {LONGEST_SHARED_ANSWER:,} tokens.")

        def work(model: Model, sample: Sample, options: dict[str, Any], stop: Event) -> Iterator[JobState]:
            start = inference.unanswered(sample) if request.continues else inference.media_only(sample)
            chat = replace(start, turns=[*start.turns, *request.turns])
            for reply in model.chat(chat, request.sampling, options, stop):
                yield JobState(text=reply.text, summary=reply.summary)

        return self._start(request, work)

    def score(self, request: ScoreRequest) -> str:
        def work(model: Model, sample: Sample, options: dict[str, Any], stop: Event) -> Iterator[JobState]:
            score = model.score(sample, options, blank=request.blank, stop=stop)
            row = row_payload(Inspection([sample], score.recipe, remedies=False), 0, score.overlay())
            scored = Scored(
                loss=score.loss,
                blank_loss=score.blank_loss,
                tokens=score.tokens,
                row=row,
                pictureOverlay=score.overlay(picture=True),
            )
            yield JobState(score=scored)

        return self._start(request, work)

    def tiles(self, request: TilesRequest) -> str:
        def work(model: Model, sample: Sample, options: dict[str, Any], stop: Event) -> Iterator[JobState]:
            effects = []
            for effect in model.tile_effects(sample, request.position, options, stop=stop):
                effects.append(effect)
                yield JobState(effects=[*effects])

        return self._start(request, work)

    def keep(self, exchange: ChatExchange) -> EditorSample:
        return model_samples.with_exchange(exchange.draft, exchange.question, exchange.answer)

    def _start(
        self, request: ModelRequest, work: Callable[[Model, Sample, dict[str, Any], Event], Iterator[JobState]]
    ) -> str:
        def run(stop: Event) -> Iterator[JobState]:
            with self._host.using(request.model) as model:
                yield JobState(ahead=self._host.requests - 1)
                yield from work(model, *self._inputs(request, model), stop)

        return jobs.start(ModelJob(run, visitors.current(self._policy)))

    def _shown_options(self, recipe: Recipe[Any], model: Model) -> dict[str, Any]:
        """Those that are not the recipe's defaults. A stranger is not told the server's folders."""
        infos = describe(type(recipe.options))
        return {
            name: value
            for name, value in asdict(recipe.options).items()
            if value != infos[name].default
            and (self._policy.local or value == model.name or not infos[name].checkpoint)
        }

    def _may_inspect(self, recipe: Recipe[Any], options: dict[str, Any]) -> bool:
        try:
            self._policy.recipe(recipe.name, options)
        except InspectorError:
            return False
        return True

    def _inputs(self, request: ModelRequest, model: Model) -> tuple[Sample, dict[str, Any]]:
        """The header's options count if its recipe is the model's, but a model takes its own checkpoint."""
        current, recipe = request.current, model.recipe()
        infos = describe(type(recipe.options))
        checkpoints = {name for name, info in infos.items() if info.checkpoint}
        # Left to itself, a model scores only the answers, whereas the header holds no option that is at its default.
        masking = {name: info.default for name, info in infos.items() if name == "assistant_only_loss"}
        options = masking | current.options if current.recipe == recipe.name else {}
        return current.draft.sample(self._policy), {key: it for key, it in options.items() if key not in checkpoints}


def _serving(model: Model, sample: Sample, options: dict[str, Any]) -> Difference | str | None:
    try:
        return model.train_against_serve(sample, options)
    except InspectorError as error:
        return str(error)
