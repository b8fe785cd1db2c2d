"""The public functions."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec, TypeAlias, TypeVar

from vlm_inspector import limits
from vlm_inspector.comparing import Comparison, ready_recipes
from vlm_inspector.errors import InspectorError, unknown_name
from vlm_inspector.findings import Finding
from vlm_inspector.formats import Dataset, Rows
from vlm_inspector.input_files import guard_of
from vlm_inspector.inputs import open_data, open_inputs
from vlm_inspector.json_text import json_bytes
from vlm_inspector.outputs import writing
from vlm_inspector.pipeline import Inspection
from vlm_inspector.recipes import Recipe, load_recipe, recipe_class, trusted_name
from vlm_inspector.recipes.options import describe
from vlm_inspector.render.words import headline

if TYPE_CHECKING:
    from vlm_inspector.render.report import DrawnReport

FilePath: TypeAlias = str | PathLike[str]
Settings: TypeAlias = Mapping[str, object]
Arguments = ParamSpec("Arguments")
Collated = TypeVar("Collated")


class Result(Inspection):
    """Some rows as a trainer sees them. It draws itself in a notebook."""

    source: Dataset | None = None  # media unpacked from a zip last as long as their dataset
    notes: Sequence[str] = ()  # what was assumed about a trainer's config, the columns and the media folder
    made_with: Sequence[object] = ()  # a dump and its tokenizer, which `save` must spare

    def save(self, path: FilePath, row: int = 0, *, force: bool = False) -> None:
        """By the suffix: .json, .html (the viewer, in one file), or a figure of one row (.png, .svg, .pdf).

        `force` replaces a file that VLM Inspector did not write.
        """
        from vlm_inspector.render.figure import save_figure
        from vlm_inspector.render.html import standalone_html

        suffix, samples = Path(path).suffix.lower(), [each.sample for each in self.rows]
        with writing(path, guard_of(self.source, [self.recipe, *self.made_with], force, samples)) as file:
            if suffix in (".json", ".html"):
                file.write(json_bytes(self.to_dict()) if suffix == ".json" else standalone_html(self).encode())
            else:
                save_figure(self, file, row, suffix[1:] or "png")

    def _repr_html_(self) -> str:
        from vlm_inspector.render.html import notebook_html

        return notebook_html(self)

    def __repr__(self) -> str:
        said = headline(self.rows[0], self.recipe.length_limit) if len(self.rows) == 1 else f"{len(self.rows):,} rows"
        return f"<{self.recipe.name}: {said}>"


class DrawnComparison(Comparison):
    source: Dataset | None = None

    def save_plot(self, path: FilePath, *, force: bool = False) -> None:
        """Visual tokens against image size and against video length, with this sample marked."""
        from vlm_inspector.render.curves import draw_curves

        recipes = [column.recipe for column in self.columns]
        with writing(path, guard_of(self.source, recipes, force, [self.sample])) as file:
            try:
                draw_curves(self).savefig(file, format=Path(path).suffix[1:] or "png", dpi=130)
            except ValueError as error:
                raise InspectorError(f"The plot cannot be saved: {error}") from error


def inspect(
    rows_or_path: Rows | None = None,
    recipe: FilePath | None = None,
    options: Settings | None = None,
    media_root: FilePath | None = None,
    collate: bool = False,
    *,
    config: FilePath | None = None,
    trainer_python: FilePath | None = None,
    trust_remote_code: bool = False,
    row: int | None = None,
    deep: bool = False,
    headers_only: bool = False,
    ignore: Iterable[str] = (),
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    prompt: str | None = None,
) -> Result:
    """What the recipe's trainer makes of each row and, with `collate`, of all of them as one batch.

    `recipe` is a name, or the path of a recipe's .py file. `row` picks one row, counted from 0. `deep` decodes all
    pixels, and `headers_only` looks for no damage. `format` and `columns` settle a layout that is ambiguous. A
    trainer's `config` may name the data, the recipe and the options. `trainer_python` is the Python that has that
    trainer, or "none"; `trust_remote_code` lets it run the checkpoint's code and the config's plugins. With
    `prompt`, rows of a picture and a caption are read as the answers to it.
    """
    dataset, loaded, notes = open_inputs(
        rows_or_path,
        _name(recipe),
        options,
        media_root,
        config=config,
        format=format,
        columns=columns,
        prompt=prompt,
        trainer_python=trainer_python,
        trust_remote_code=trust_remote_code,
    )
    if row is None:
        samples = list(islice(dataset.samples(headers_only), limits.INSPECTED_ROWS + 1))
    else:
        samples = [dataset.sample(row, headers_only)]
    if len(samples) > limits.INSPECTED_ROWS:
        raise InspectorError(
            f"There are more than {limits.INSPECTED_ROWS:,} rows. Inspect one by its number (--row), or audit them all."
        )
    result = Result(
        samples, loaded, collate, deep=deep, headers_only=headers_only, ignore=ignore, remarks=dataset.remarks
    )
    result.source, result.notes = dataset, notes + result.assumed
    return result


def audit(
    rows_or_path: Rows | None = None,
    recipe: FilePath | None = None,
    options: Settings | None = None,
    media_root: FilePath | None = None,
    *,
    config: FilePath | None = None,
    trainer_python: FilePath | None = None,
    trust_remote_code: bool = False,
    format: str | None = None,
    columns: Mapping[str, str] | None = None,
    prompt: str | None = None,
    **settings: Any,
) -> "DrawnReport":
    """Every row's fate in the recipe's trainer. The first arguments are as for `inspect`.

    `settings` are the command's flags: deep, headers_only, ignore, findings, clean, force, batch_size, advice,
    workers, ray and timeout.
    """
    from vlm_inspector.auditing.run import Audit
    from vlm_inspector.render.report import DrawnReport

    inputs = open_inputs(
        rows_or_path,
        _name(recipe),
        options,
        media_root,
        config=config,
        format=format,
        columns=columns,
        prompt=prompt,
        trainer_python=trainer_python,
        trust_remote_code=trust_remote_code,
        compares=True,
    )
    return DrawnReport(Audit(*inputs, **settings).run())


def inspect_batch(
    batch: object,
    tokenizer: Any,
    *,
    max_length: int | None = None,
    mask_history: bool = False,
    ranks: int = 1,
    ignore: Iterable[str] = (),
) -> Result:
    """The rows and the findings in what a collator returned, or in a dump of it at this path."""
    from vlm_inspector.dumps.files import read_dump
    from vlm_inspector.dumps.inspection import BatchInspection

    class BatchResult(Result, BatchInspection):
        pass

    loaded = read_dump(batch) if isinstance(batch, str | PathLike) else batch
    result = BatchResult(
        loaded, tokenizer, max_length=max_length, mask_history=mask_history, ranks=ranks, ignore=ignore
    )
    result.made_with = [each for each in (batch, tokenizer) if isinstance(each, str | PathLike | Recipe)]
    return result


def guard(
    collate_fn: Callable[Arguments, Collated],
    tokenizer: Any,
    *,
    strict: bool = False,
    on_finding: Callable[[Finding], object] | None = None,
    max_length: int | None = None,
    mask_history: bool = False,
    ignore: Iterable[str] = (),
) -> Callable[Arguments, Collated]:
    """The same collator, which now logs the errors in each batch that it makes or, with `strict`, raises them."""
    from vlm_inspector.dumps.guard import GuardedCollator

    return GuardedCollator(
        collate_fn,
        tokenizer,
        strict=strict,
        on_finding=on_finding,
        max_length=max_length,
        mask_history=mask_history,
        ignore=ignore,
    )


def preflight(
    trainer_or_dataset: Any, collate_fn: Callable[[Any], Any] | None = None, processor: Any = None, **settings: Any
) -> "DrawnReport":
    """Every row's fate in your own collator. It takes a Trainer, a DataLoader, or a dataset and a collator.

    `processor` is as for `inspect_batch`, and is looked for if it is left out. `settings` are max_length,
    mask_history, ignore, batch_size, max_rows, workers and timeout.
    """
    from vlm_inspector.preflighting.hosts import forked
    from vlm_inspector.preflighting.run import Preflight
    from vlm_inspector.render.report import DrawnReport

    run = Preflight(processor, **settings)
    with forked(trainer_or_dataset, collate_fn) as ask:
        return DrawnReport(run.run(ask))


def compare(
    rows_or_path: Rows | None = None,
    recipes: Sequence[FilePath | tuple[FilePath, Settings]] = (),
    options: Settings | None = None,
    media_root: FilePath | None = None,
    *,
    row: int = 0,
    config: FilePath | None = None,
    trainer_python: FilePath | None = None,
    trust_remote_code: bool = False,
) -> DrawnComparison:
    """One row under each of `recipes`: names, or pairs of a name and its own options.

    By default they are all the recipes that need no checkpoint. `options` go to each recipe that has them. A
    trainer's `config` adds a first column, as `inspect` would show it, and may name the data.
    """
    pairs = [entry if isinstance(entry, tuple) else (entry, {}) for entry in recipes]
    chosen = [(trusted_name(name), own) for name, own in pairs] or [(each.name, {}) for each in ready_recipes()]
    columns = _with_shared(chosen, options or {})
    if config or trainer_python or rows_or_path is None:
        dataset, own, _ = open_inputs(
            rows_or_path,
            None,
            None,
            media_root,
            config=config,
            trainer_python=trainer_python,
            trust_remote_code=trust_remote_code,
        )
        known = describe(own.options_type)
        columns.insert(0, own.changed({name: value for name, value in (options or {}).items() if name in known}))
    else:
        dataset = open_data(rows_or_path, None, media_root)
    comparison = DrawnComparison(dataset.sample(row), columns)
    comparison.source = dataset
    return comparison


def _name(recipe: FilePath | None) -> str | None:
    return None if recipe is None else trusted_name(recipe)


def _with_shared(chosen: Sequence[tuple[str, Settings]], shared: Settings) -> list[Recipe[Any]]:
    known = {name: describe(recipe_class(name).options_type) for name, _ in chosen}
    every = dict.fromkeys(option for options in known.values() for option in options)
    for option in shared.keys() - every.keys():
        raise unknown_name("option", option, every)
    return [
        load_recipe(name, {**{key: value for key, value in shared.items() if key in known[name]}, **own})
        for name, own in chosen
    ]
