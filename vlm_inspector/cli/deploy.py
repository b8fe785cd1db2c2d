"""`vlm-inspector deploy`"""

import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Annotated

from vlm_inspector.cli import flags
from vlm_inspector.errors import InspectorError, require, unknown_name

NEEDED = ("README.md", "app.py", "requirements.txt", "vlm_inspector", "assets")
UPLOADED = (*NEEDED, "LICENSE", "docs")  # the README links to these


def command(
    space: Annotated[str, flags.Argument(metavar="USER/NAME", help="The Space. It is created if need be.")],
    hardware: Annotated[str | None, flags.Option(metavar="NAME", help="zero-a10g is ZeroGPU. Most cost money.")] = None,
    public: Annotated[bool, flags.Option("--public", help="Let anyone visit. A new Space is private.")] = False,
) -> None:
    """Upload the checkout in this folder to a Hugging Face Space."""
    require("huggingface_hub", "Deploying")
    from huggingface_hub import HfApi, SpaceHardware, get_token

    offered = [each.value for each in SpaceHardware]
    if hardware and hardware not in offered:
        raise unknown_name("hardware", hardware, offered)
    machine = SpaceHardware(hardware) if hardware else None
    files = tracked_files(Path.cwd())
    if not get_token():
        raise InspectorError("Deploying needs a token that may write. Run `hf auth login`, or set HF_TOKEN.")
    hub = HfApi()
    with tempfile.TemporaryDirectory() as folder:
        copy_files(Path.cwd(), files, Path(folder))
        try:
            url = hub.create_repo(
                space, repo_type="space", space_sdk="gradio", space_hardware=machine, private=not public, exist_ok=True
            )
            # A module left from an earlier upload could still be loaded as a command or a check.
            hub.upload_folder(
                repo_id=url.repo_id, repo_type="space", folder_path=folder, delete_patterns="vlm_inspector/*"
            )
            # create_repo changes nothing in a Space that exists.
            if machine:
                hub.request_space_hardware(url.repo_id, machine)
            if public:
                hub.update_repo_settings(url.repo_id, repo_type="space", private=False)
        except Exception as error:  # the Hub's client raises its own errors, its HTTP library's, and ValueError
            raise InspectorError(f"Deploying to {space} failed: {error}") from error
    print(f"Uploaded {len(files)} files. The Space is building at {url}")


def tracked_files(checkout: Path) -> list[str]:
    """Only what git tracks, so that a dataset or a key left in the checkout stays there."""
    if not (shutil.which("git") and all((checkout / name).exists() for name in (".git", *NEEDED))):
        raise InspectorError("Run this at the top of a git clone of VLM Inspector, with git installed.")
    listing = subprocess.run(["git", "ls-files", "-z", *UPLOADED], cwd=checkout, capture_output=True, encoding="utf-8")
    if listing.returncode:
        raise InspectorError(f"git cannot list the files: {listing.stderr.strip()}")
    return [name for name in listing.stdout.split("\0") if (checkout / name).is_file()]


def copy_files(checkout: Path, files: list[str], target: Path) -> None:
    for name in files:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(checkout / name, target / name)
