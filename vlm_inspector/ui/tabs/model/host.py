"""The model that an app's visitors share. It is never taken away from under a request."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from threading import Event, Lock

from msgspec import Struct

from vlm_inspector import inference
from vlm_inspector.errors import InspectorError
from vlm_inspector.inference import Model, Offer
from vlm_inspector.inference.catalog import fetch
from vlm_inspector.inference.loading import require_engine
from vlm_inspector.ui.policy import Policy
from vlm_inspector.ui.turns import Turns


class Loaded(Struct, frozen=True):
    offer: Offer
    engine: str
    device: str
    context: int


class Loading(Struct):
    name: str
    done: int = 0  # bytes of the download
    total: int = 0


class Host:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._shared = inference.SharedModel()
        self._lock, self._loads = Lock(), Turns(1)
        self.loaded: Loaded | None = None
        self.loading: Loading | None = None
        self.requests = 0

    @cached_property
    def _default(self) -> str:
        """Asked once: it depends on the free memory, which a loaded model takes."""
        return inference.default_model()

    def offer(self, name: str, engine: str) -> Offer:
        """An empty name is the default model."""
        checked = name and self._policy.checkpoint(name)
        require_engine(engine)
        return inference.offer(checked or self._default)

    def load(self, offer: Offer, engine: str, stop: Event) -> None:
        """It waits for a load that is under way, which is often of the same model."""
        with self._loads.taken(None, stop) as is_served:
            if is_served:
                self._load(offer, engine, stop)

    def _load(self, offer: Offer, engine: str, stop: Event) -> None:
        loading = self.loading = Loading(offer.name)

        def progress(done: int, total: int) -> None:
            if stop.is_set():
                raise InspectorError("The download was cancelled.")
            loading.done, loading.total = done, total

        try:
            fetch(offer.name, progress)  # the old model serves meanwhile
            if not stop.is_set():
                self._swap(offer, engine)
        finally:
            self.loading = None

    def unload(self) -> None:
        if not self._policy.local:
            raise InspectorError("This app is shared, so its model stays loaded.")
        with self._lock:
            self._withdraw()
            self._shared.unload()

    @contextmanager
    def using(self, name: str) -> Iterator[Model]:
        """`name` is the model that the page shows: an answer never comes from another."""
        with self._lock:
            model = self._shared.model
            if not (model and self.loaded and self.loaded.offer.name == name):
                raise InspectorError(f"{name} is no longer the loaded model.")
            self.requests += 1
        try:
            yield model
        finally:
            with self._lock:
                self.requests -= 1

    def _swap(self, offer: Offer, engine: str) -> None:
        with self._lock:
            if self.loaded and (self.loaded.offer.name, self.loaded.engine) == (offer.name, engine):
                return
            old = self._withdraw()
        try:
            self._put(offer, engine)
        except Exception:
            if old:
                with suppress(InspectorError):
                    self._put(old.offer, old.engine)
            raise

    def _withdraw(self) -> Loaded | None:
        if self.requests:
            raise InspectorError("The model is working on a request, so it stays for now. Try again in a moment.")
        old, self.loaded = self.loaded, None
        return old

    def _put(self, offer: Offer, engine: str) -> None:
        running = self._shared.load(offer.name, engine).engine
        self.loaded = Loaded(offer, engine, running.device, running.context)
