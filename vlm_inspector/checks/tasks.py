"""Which task a dataset's rows were taken for, and what only all of them show."""

from collections import Counter

from msgspec import Struct, field

from vlm_inspector.checks.prompts import rollout_layout
from vlm_inspector.checks.words import listed
from vlm_inspector.encoding import Encoding, total
from vlm_inspector.recipes.kit.tasks import ROWS_OF, told_task
from vlm_inspector.recipes.options import Options
from vlm_inspector.sample import Remark, Sample, Task

LEAST_PAIRS, LONGER_SHARE = 20, 0.9


class TaskCounts(Struct):
    """Of the rows that were read and checked."""

    rows: Counter[Task] = field(default_factory=Counter)
    chosen_longer: Counter[bool] = field(default_factory=Counter)
    desirable: Counter[bool] = field(default_factory=Counter)
    rooms: set[int] = field(default_factory=set)  # that prompts leave to answer
    rollout_layouts: set[str] = field(default_factory=set)

    def add(self, sample: Sample, encoding: Encoding | None) -> None:
        self.rows[sample.task] += 1
        if encoding and encoding.rejected:
            self.chosen_longer[total(encoding.trained) > total(encoding.rejected.trained)] += 1
        elif sample.task is Task.LABELLED and sample.desirable is not None:
            self.desirable[sample.desirable] += 1
        elif encoding and encoding.room is not None:
            self.rooms.add(encoding.room)
            self.rollout_layouts.update(filter(None, [rollout_layout(sample)]))

    def update(self, other: "TaskCounts") -> None:
        self.rows += other.rows
        self.chosen_longer += other.chosen_longer
        self.desirable += other.desirable
        self.rooms |= other.rooms
        self.rollout_layouts |= other.rollout_layouts

    def taken(self, options: Options) -> Task | None:
        """None if the rows do not agree, or none was checked."""
        return told_task(options) or (next(iter(self.rows)) if len(self.rows) == 1 else None)

    def notes(self, options: Options) -> list[str]:
        """Supervised fine-tuning goes without saying."""
        if (task := self.taken(options)) in (None, Task.SUPERVISED):
            return []
        source = "the run's settings" if told_task(options) else "the rows"
        return [f"Task: {ROWS_OF[Task(str(task))]}, taken from {source}.", *self._of_prompts()]

    def _of_prompts(self) -> list[str]:
        notes = [
            f"The rows have {name}'s layout, which this recipe's trainer may not read. They are shown as it would take "
            f"them once converted. {name} itself filters out prompts over max_prompt_length, image tokens included."
            for name in sorted(self.rollout_layouts)
        ]
        if self.rooms:
            room = " to ".join(f"{tokens:,}" for tokens in sorted({min(self.rooms), max(self.rooms)}))
            notes.append(f"A rollout has room for {room} tokens. They are what is trained, and are not counted here.")
        return notes

    def remarks(self) -> list[Remark]:
        found = []
        if len(self.rows) > 1:
            kinds = listed(f"{ROWS_OF[task]} ({count:,})" for task, count in self.rows.most_common())
            found.append(Remark("mixed-tasks", f"The rows are {kinds}, and each was checked under its own task."))
        longer, pairs = self.chosen_longer[True], self.chosen_longer.total()
        if pairs >= LEAST_PAIRS and longer >= LONGER_SHARE * pairs:
            found.append(Remark("chosen-longer", f"The chosen answer is the longer in {longer:,} of {pairs:,} pairs."))
        if len(self.desirable) == 1 and (count := self.desirable.total()) > 1:
            label = "true" if self.desirable[True] else "false"
            found.append(Remark("labels-one-sided", f"All {count:,} KTO rows have the label {label}."))
        return found
