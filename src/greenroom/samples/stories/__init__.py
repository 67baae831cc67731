"""The stories that come with Greenroom, as files for `greenroom.story.format.read_story`."""

from importlib.resources import files


def story_files() -> list[tuple[str, bytes]]:
    """Each story's file name and content."""
    found = (file for file in files(__name__).iterdir() if file.name.endswith(".toml"))
    return sorted((file.name, file.read_bytes()) for file in found)
