"""The library's messages in the panel's words."""

import re

from SRDSLib.core.settings import PARAMETERS
from SRDSLib.simulation.settings import SIMULATION_PARAMETERS

_TITLES = {
    parameter.option(name): parameter.title
    for name, parameter in (SIMULATION_PARAMETERS | PARAMETERS).items()
} | {"--label": "Organ", "--layer": "Walls", "--sphere": "Sphere map", "--count": "How many"}
_PHRASES = {"Use fewer --jobs, or": "Close other programs, or use", "--tolerance MM": "a tolerance"}


def in_panel_words(message: str) -> str:
    """Name the controls where a message names the command's options."""
    for phrase, plain in _PHRASES.items():
        message = message.replace(phrase, plain)
    return re.sub(
        r"(?<![\w-])--[a-z][a-z-]*",
        lambda found: f'"{_TITLES[found[0]]}"' if found[0] in _TITLES else found[0],
        message,
    )
