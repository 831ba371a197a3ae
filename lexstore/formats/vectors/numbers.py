"""A compiled parser for the plain rows of a text vector file."""

import numpy as np

from lexstore.common.system.jit import compile_kernel

_POWERS_OF_TEN = np.array([float(f"1e{exponent}") for exponent in range(64)])
_FLOAT32_MAX = float(np.finfo(np.float32).max)


@compile_kernel
def parse_rows(text: np.ndarray, line_ends: np.ndarray, matrix: np.ndarray, key_ends: np.ndarray) -> None:
    """Parse each line of `text` of the form `key number...` into `matrix`, and set its `key_ends` entry.

    Line i stops at the line feed `text[line_ends[i]]`. Any other line gets -1 in `key_ends`.
    """
    step = np.uint64(1)  # unsigned offsets avoid a negative-index check on each read
    for row in range(len(line_ends)):
        offset = start = np.uint64(line_ends[row - 1] + 1 if row else 0)
        while text[offset] > 32:
            offset += step
        key_end = offset
        is_plain = bool(key_end > start)
        for column in range(matrix.shape[1]):
            is_plain = is_plain and (text[offset] == 32 or text[offset] == 9)
            if not is_plain:
                break
            while text[offset] == 32 or text[offset] == 9:
                offset += step
            is_negative = text[offset] == 45
            offset += np.uint64(is_negative)
            digits_start, mantissa, exponent = offset, 0, 0
            while 48 <= text[offset] <= 57:
                mantissa = mantissa * 10 + (text[offset] - 48)
                offset += step
            digit_count = np.int64(offset - digits_start)
            is_plain = bool(0 < digit_count <= 17)
            if text[offset] == 46:
                offset += step
                while 48 <= text[offset] <= 57:
                    if mantissa < 10**17:  # later digits are far below the precision of float32
                        mantissa = mantissa * 10 + (text[offset] - 48)
                        exponent -= 1
                    offset += step
            if text[offset] | 32 == 101:
                offset += step
                sign = -1 if text[offset] == 45 else 1
                offset += np.uint64(text[offset] == 45 or text[offset] == 43)
                digits_start, explicit_exponent = offset, 0
                while 48 <= text[offset] <= 57 and explicit_exponent < 100:
                    explicit_exponent = explicit_exponent * 10 + (text[offset] - 48)
                    offset += step
                is_plain = is_plain and bool(offset > digits_start)
                exponent += sign * explicit_exponent
            if abs(exponent) >= len(_POWERS_OF_TEN):
                is_plain = False
                break
            number = (
                mantissa / _POWERS_OF_TEN[-exponent] if exponent < 0 else mantissa * _POWERS_OF_TEN[exponent]
            )
            is_plain = is_plain and number <= _FLOAT32_MAX
            matrix[row, column] = number * (1.0 - 2.0 * is_negative)
        while text[offset] == 32 or text[offset] == 9 or text[offset] == 13:
            offset += step
        key_ends[row] = np.int64(key_end) if is_plain and text[offset] == 10 else -1
