"""Finds what a trainer feeds on: its datasets, their collators, and the processor behind them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

_SEARCH_DEPTH = 4
_USUAL_BATCH_SIZE = 4


@dataclass
class Feed:
    name: str
    split: str
    dataset: Any
    collate: Callable[[Any], Any]
    batch_size: int = _USUAL_BATCH_SIZE

    @property
    def is_stream(self) -> bool:
        kind = type(self.dataset)
        is_iterable = any(base.__name__ == "IterableDataset" for base in kind.__mro__)
        return is_iterable or not (hasattr(kind, "__getitem__") and hasattr(kind, "__len__"))


def is_trainer(source: object) -> bool:
    return hasattr(source, "get_train_dataloader")


def is_loader(source: object) -> bool:
    return hasattr(source, "collate_fn") and hasattr(source, "batch_sampler")


def feeds_of(source: Any, collate: Callable[[Any], Any] | None) -> list[Feed]:
    """This changes a trainer, so it takes one that will never train."""
    if is_trainer(source):
        return list(_trainer_feeds(source))
    if is_loader(source):
        return [_loader_feed("dataset", "train", source)]
    assert collate
    if isinstance(source, Mapping) and all(isinstance(name, str) for name in source):  # such as a DatasetDict
        return [Feed(name, name, dataset, collate) for name, dataset in source.items()]
    return [Feed("dataset", "train", source, collate)]


def _trainer_feeds(trainer: Any) -> Iterator[Feed]:
    """From its own loaders, which remove the unused columns and which a subclass may build in any way."""
    # Neither a share for each process nor an order is wanted, and a sampler may read every row to find its length.
    trainer.accelerator.prepare = trainer.accelerator.prepare_data_loader = lambda loader, **_: loader
    trainer._get_train_sampler = trainer._get_eval_sampler = lambda *_, **__: None
    if trainer.train_dataset is not None:
        yield _loader_feed("train_dataset", "train", trainer.get_train_dataloader())
    if isinstance(trainer.eval_dataset, dict):
        for name, dataset in trainer.eval_dataset.items():
            vars(trainer).pop("_eval_dataloaders", None)  # it would give the one before
            yield _loader_feed(f"eval_dataset[{name!r}]", "eval", trainer.get_eval_dataloader(dataset))
    elif trainer.eval_dataset is not None:
        yield _loader_feed("eval_dataset", "eval", trainer.get_eval_dataloader())


def _loader_feed(name: str, split: str, loader: Any) -> Feed:
    if loader.batch_sampler is None:  # each item is a whole batch
        return Feed(name, split, loader.dataset, lambda items: loader.collate_fn(items[0]), 1)
    size = loader.batch_size or getattr(loader.batch_sampler, "batch_size", None) or _USUAL_BATCH_SIZE
    return Feed(name, split, loader.dataset, loader.collate_fn, size)


def find_processor(source: Any, feeds: list[Feed]) -> Any:
    """A trainer is often given the bare tokenizer, while its collator or its dataset holds the processor."""
    level = [vars(source).get(name) for name in ("processing_class", "tokenizer")] if is_trainer(source) else []
    level += [feed.collate for feed in feeds] + [feed.dataset for feed in feeds]
    tokenizer, seen = None, {}
    for _ in range(_SEARCH_DEPTH):
        level = [each for each in level if id(each) not in seen]
        seen.update({id(each): each for each in level})
        for each in level:
            if _derives_from(each, "ProcessorMixin") and hasattr(each, "tokenizer"):
                return each
            if tokenizer is None and _derives_from(each, "PreTrainedTokenizerBase"):
                tokenizer = each
        level = [member for each in level for member in _members(each)]
    return tokenizer


def _derives_from(value: object, name: str) -> bool:
    return any(base.__name__ == name for base in type(value).__mro__)


def _members(value: Any) -> list[Any]:
    if _derives_from(value, "Module") or _derives_from(value, "module") or isinstance(value, type):
        return []
    if _derives_from(value, "function"):
        used = [value.__globals__.get(name) for name in value.__code__.co_names]
        cells = [cell.cell_contents for cell in value.__closure__ or () if "empty" not in repr(cell)]
        return [*cells, *used, *(value.__defaults__ or ())]
    if _derives_from(value, "method"):
        return [value.__self__, value.__func__]
    if _derives_from(value, "partial"):
        return [value.func, *value.args, *value.keywords.values()]
    members = list(getattr(value, "__dict__", {}).values())
    slots = [name for base in type(value).__mro__ for name in getattr(base, "__slots__", ())]
    members += [getattr(value, name, None) for name in slots]
    if _derives_from(value, "ConcatDataset"):
        members += value.datasets
    if callable(value):
        members.append(type(value).__call__)  # which may use a global
    return members


def settings_of(source: Any) -> dict[str, Any]:
    """What a trainer says of its own run."""
    if not is_trainer(source):
        return {}
    args, model = source.args, source.model
    a_step = args.train_batch_size * args.gradient_accumulation_steps * args.world_size
    return {
        "model": getattr(getattr(model, "config", None), "name_or_path", "") or type(model).__name__,
        "rows_in_run": max(args.max_steps, 0) * a_step,
        "processes": args.world_size,
        "mask_history": getattr(source.data_collator, "completion_only_loss", False) is True,
    }
