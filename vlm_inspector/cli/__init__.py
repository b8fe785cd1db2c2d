"""The command line. Each module here with a function `command` is the command of its name.

Those modules import what they need inside that function, so that no command pays for another's libraries.
"""

import pkgutil
import sys
import warnings
from importlib import import_module

import click

from vlm_inspector import __version__
from vlm_inspector.cli.arguments import USAGE_ERROR
from vlm_inspector.cli.flags import command_of
from vlm_inspector.cli.process import PipeClosed, checked_streams, print_error, stopping_as_on_ctrl_c
from vlm_inspector.errors import InspectorError
from vlm_inspector.render.text import printable


def build() -> click.Group:
    app = click.Group(help="See exactly what your trainer feeds a vision-language model.")
    click.version_option(__version__, message="%(version)s", help="Print the version.")(app)
    for module in pkgutil.iter_modules(__path__):
        if command := getattr(import_module(f"{__name__}.{module.name}"), "command", None):
            app.add_command(command_of(module.name.replace("_", "-"), command))
    return app


def main() -> None:
    warnings.filterwarnings("ignore", message=r"Image size \(\d+ pixels\) exceeds limit")  # it is a finding
    try:
        with stopping_as_on_ctrl_c(), checked_streams():
            build()(prog_name="vlm-inspector")
    except InspectorError as error:
        if not isinstance(error, PipeClosed):
            print_error(printable(str(error), keep_lines=True))
        sys.exit(USAGE_ERROR)
