from typing import Annotated

from vlm_inspector.cli import flags


def command(name: Annotated[str | None, flags.Argument(metavar="[NAME]")] = None) -> None:
    """List the recipes, or one recipe's options."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from vlm_inspector.recipes import recipe_class, recipe_names, trusted_name
    from vlm_inspector.recipes.options import describe

    if name is None:
        table = Table("Recipe", "Model", "Trainer", box=None)
        for each in recipe_names():
            table.add_row(*map(Text, (each, recipe_class(each).model, recipe_class(each).trainer)))
    else:
        recipe = recipe_class(trusted_name(name))
        title = Text(f"{recipe.name}: {recipe.model} in {recipe.trainer}")
        table = Table("Option", "Default", "Trainer's name", "Meaning", box=None, title=title, title_justify="left")
        for info in describe(recipe.options_type).values():
            table.add_row(*map(Text, (info.name, info.default_text, info.trainer_name or "-", info.meaning)))
        table.columns[0].no_wrap = True
        for column in table.columns[1:]:
            column.overflow = "fold"
    Console().print(table)
