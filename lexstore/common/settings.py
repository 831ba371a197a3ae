"""The settings that turn text into tokens and pairs. The first ingest of a store fixes them."""

from dataclasses import asdict, dataclass, replace
from typing import Any

from lexstore.common.arguments import format_method
from lexstore.common.errors import InputError
from lexstore.common.limits import MAX_WINDOW, validate_choice, validate_integer

SPLITS = ("words", "whitespace")
BOUNDARIES = ("paragraph", "line", "document")


@dataclass(frozen=True)
class Settings:
    """The tokenising and counting settings of a store.

    `split` finds tokens, `separators` also end them, and no window crosses a `boundary`.
    `prune` leaves words seen fewer times out of `pairs`. `text` is whether original text is stored.
    `tokenizer` is the qualified name of the function passed as `ingest(tokenizer=)`, or None without one.
    """

    split: str = "words"
    separators: str = ""
    lowercase: bool = True
    boundary: str = "paragraph"
    window: int = 5
    prune: int = 1
    text: bool = True
    tokenizer: str | None = None

    def __post_init__(self) -> None:
        validate_choice("split", self.split, SPLITS)
        validate_choice("boundary", self.boundary, BOUNDARIES)
        for name, expected_type in (("separators", str), ("lowercase", bool), ("text", bool)):
            if not isinstance(getattr(self, name), expected_type):
                raise InputError(f"{name} must be a {expected_type.__name__}, not {getattr(self, name)!r}")
        object.__setattr__(self, "window", validate_integer("window", self.window, maximum=MAX_WINDOW))
        object.__setattr__(self, "prune", validate_integer("prune", self.prune))
        object.__setattr__(self, "separators", "".join(sorted(set(self.separators))))


PRESETS = {
    "prose": Settings(),
    "tokenized": Settings(split="whitespace", lowercase=False, boundary="line"),
    "lab": Settings(split="whitespace", separators="`'\"{}[].;,!", boundary="document"),
}
_PRESET_FIELDS = ("split", "separators", "lowercase", "boundary")


def resolve_settings(stored_settings: Settings | None, preset: str | None, **overrides: Any) -> Settings:
    """Return the settings for an ingest. `preset` and `overrides` must not contradict `stored_settings`."""
    requested = {name: value for name, value in overrides.items() if value is not None}
    if preset is not None:
        preset_settings = PRESETS[validate_choice("preset", preset, tuple(PRESETS))]
        requested = {name: getattr(preset_settings, name) for name in _PRESET_FIELDS} | requested
    settings = replace(stored_settings or Settings(), **requested)
    if stored_settings is None or settings == stored_settings:
        return settings
    stored_values, new_values = asdict(stored_settings), asdict(settings)
    conflicts = [name for name in stored_values if stored_values[name] != new_values[name]]
    hint = (
        f"change it with {format_method('recount')}"
        if set(conflicts) <= {"window", "prune"}
        else "use a new store"
    )
    description = "; ".join(f"{name}={stored_values[name]!r}, not {new_values[name]!r}" for name in conflicts)
    raise InputError(f"the store has {description}: leave the setting out to use the store's, or {hint}")
