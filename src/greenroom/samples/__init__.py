"""What comes with Greenroom, as ordinary files for `greenroom.formats.read_file`."""

from importlib.resources import files


def sample_files() -> list[tuple[str, bytes]]:
    """Each sample's file name and content."""
    found = (file for file in files(__name__).iterdir() if file.name.endswith(".json"))
    return sorted((file.name, file.read_bytes()) for file in found)
