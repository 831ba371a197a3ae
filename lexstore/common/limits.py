"""The stated limits on input, each set above what real data needs."""

from numbers import Integral

from lexstore.common.arguments import format_argument
from lexstore.common.errors import InputError

MAX_WINDOW = 1_000
MAX_DIMENSION = 16_384
MAX_TOKEN_BYTES = 1 << 20  # a run of text with no space in it, or a key in a vector file
MAX_RECORD_BYTES = 32 << 20  # a table row, a JSON line or a wiki page, once decompressed
MAX_HEADER_BYTES = 1 << 20  # a table's header
MAX_PAGE_TAGS = 200_000  # XML elements in a wiki page, which has about 20 for each revision
MAX_LIST_BYTES, MAX_LIST_LINES = 128 << 20, 5_000_000  # a word list, a test set, a batch or a configuration
MAX_NESTING = 100  # levels of lists and objects in a document's metadata


def validate_integer(name: str, value: object, minimum: int = 1, maximum: int = 2**62) -> int:
    """Return `value` as an int from `minimum` to `maximum`, or raise `InputError` about argument `name`."""
    if isinstance(value, Integral) and not isinstance(value, bool) and minimum <= int(value) <= maximum:
        return int(value)
    expected_range = f"of at least {minimum:,}" if maximum == 2**62 else f"from {minimum:,} to {maximum:,}"
    raise InputError(f"{format_argument(name)} must be a whole number {expected_range}, not {value!r}")


def validate_choice(name: str, value: object, choices: tuple[str, ...]) -> str:
    """Return `value` if it is in `choices`, or raise `InputError` about argument `name`."""
    if isinstance(value, str) and value in choices:
        return value
    raise InputError(f"{format_argument(name)} must be one of {', '.join(choices)}, not {value!r}")
