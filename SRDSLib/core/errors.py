"""The one exception that a user can cause, and messages that carry their settings as data."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Option:
    """A setting that a message names, by its Python keyword, perhaps with a value to give it."""

    name: str
    value: Any = None


Wording = Callable[[Option], str]


def as_keyword(option: Option) -> str:
    """An option as a Python caller writes it."""
    return f"`{option.name}`" if option.value is None else f"`{option.name}={option.value!r}`"


class Message(str):
    """An error's, warning's or note's text, joined from words and `Option`s.

    As a string it names keywords; `worded` names flags or controls instead. `+`, its own
    `join` and pickling keep the options, but an f-string and JSON do not.
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, *parts: str | Option) -> "Message":
        flat: list[str | Option] = []
        for part in (p for given in parts for p in getattr(given, "parts", (given,))):
            joins = flat and isinstance(flat[-1], str) and isinstance(part, str)
            flat.append(f"{flat.pop()}{part}" if joins else part)
        text = "".join(as_keyword(p) if isinstance(p, Option) else p for p in flat)
        message = super().__new__(cls, text)
        message.parts = tuple(flat)
        return message

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.parts

    def __add__(self, other: str) -> "Message":
        return Message(self, other)

    def __radd__(self, other: str) -> "Message":
        return Message(other, self)

    def join(self, texts: Iterable[str]) -> "Message":
        return Message(*[part for text in texts for part in (self, text)][1:])


def worded(text: str, wording: Wording) -> str:
    """The text with its options, if it has any, in one end's own words."""
    return "".join(wording(p) if isinstance(p, Option) else p for p in Message(text).parts)


def message_to_json(text: str) -> Any:
    """Plain values that keep the options. Text that has none stays a string."""
    parts = [[p.name, p.value] if isinstance(p, Option) else p for p in Message(text).parts]
    return parts if any(isinstance(part, list) for part in parts) else str(text)


def message_from_json(stored: Any) -> str:
    """The inverse of `message_to_json`."""
    if isinstance(stored, str):
        return stored
    return Message(*(part if isinstance(part, str) else Option(*part) for part in stored))


class SRDSError(Exception):
    """A failure whose `message` names the file or node, the cause and what to do.

    It is made from the parts of a `Message`. Any other exception is a bug, and keeps its traceback.
    """

    def __init__(self, *parts: str | Option):
        self.message = Message(*parts)
        super().__init__(self.message)

    @property
    def options(self) -> tuple[Option, ...]:
        """The settings that are at fault, or that would cure it."""
        return tuple(part for part in self.message.parts if isinstance(part, Option))
