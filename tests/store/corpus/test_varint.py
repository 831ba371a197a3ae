"""Variable-length integers are LEB128, and decode to the values that were encoded."""

from itertools import chain

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lexstore.store.corpus import varint


def test_encoding_is_leb128():
    assert varint.encode_varints(np.array([0, 127, 128, 624485]), np.array([2, 4])) == [
        b"\0\x7f",
        b"\x80\1\xe5\x8e\x26",
    ]


@given(st.lists(st.lists(st.integers(0, 2**63 - 1)), min_size=1))
def test_decode_inverts_encode(sequences):
    values = np.array(list(chain.from_iterable(sequences)), np.int64)
    ends = np.cumsum([len(sequence) for sequence in sequences])
    decoded_values, decoded_ends = varint.decode_varints(varint.encode_varints(values, ends), np.int64)
    assert decoded_values.tolist() == values.tolist()
    assert decoded_ends.tolist() == ends.tolist()
