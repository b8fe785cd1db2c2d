"""A wheel on the oldest Python with the lowest versions allowed, and a git URL on the newest with the latest."""

import shutil
import subprocess
import sys

from tests.shipping.support import PROJECT, ROOT, as_user, isolated, new_environment, pip_install, run, serving
from tests.shipping.use import use_the_commands, use_the_page, visit

OLDEST, NEWEST = "3.11", "3.14"


def check(folder, source):
    run(sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", folder / "dist", source)
    (wheel,) = (folder / "dist").glob("*.whl")
    lowest = [requirement.replace(">=", "==") for requirement in PROJECT["dependencies"]]
    for version, requirements in [(OLDEST, [wheel, *lowest]), (NEWEST, [f"git+{ROOT.as_uri()}"])]:
        programs = new_environment(folder / version, version)
        subprocess.run([programs / "pip", "uninstall", "-qq", "-y", PROJECT["name"]])
        pip_install(programs, *requirements)
        assert subprocess.run([programs / "python", "-c", "import torch"], stderr=subprocess.DEVNULL).returncode
        isolated(
            use, programs / "vlm-inspector", shutil.copytree(source / "assets", folder / "data", dirs_exist_ok=True)
        )
        print(f"pip: {requirements[0]} works on Python {version}", flush=True)


def use(program, data):
    user = as_user(data.parent / "home")
    use_the_commands([program], data, **user)
    with serving([program, "app", "--no-browser"], **user), visit() as page:
        use_the_page(page)
        page.get_by_role("tab", name="Model").click()
        page.get_by_text("Running a model needs torch").wait_for()
