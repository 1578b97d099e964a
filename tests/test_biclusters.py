import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from boldtile.engine.core.model import Biclusters

members = st.sets(st.integers(0, 30), min_size=1, max_size=6).map(sorted)


def as_lists(biclusters):
    return [
        (
            biclusters.get_rows(k).tolist(),
            biclusters.get_columns(k).tolist(),
            biclusters.get_signs(k).tolist(),
            biclusters.get_field("score")[k],
        )
        for k in range(len(biclusters))
    ]


@given(st.lists(st.tuples(members, members), min_size=1), st.data())
def test_take_and_concatenate_act_as_they_do_on_lists(pairs, data):
    rows, columns = zip(*pairs, strict=True)
    signs = [[1 - 2 * (row % 2) for row in row_list] for row_list in rows]
    expected = list(zip(rows, columns, signs, range(len(rows)), strict=True))
    biclusters = Biclusters.from_lists(rows, columns, signs, score=range(len(rows)))
    indices = data.draw(st.lists(st.integers(0, len(rows) - 1)))
    joined = Biclusters.concatenate([biclusters.take(indices), Biclusters.from_lists(), biclusters])
    assert as_lists(joined) == [expected[k] for k in indices] + expected


def test_a_block_has_its_signs_and_lags_applied():
    biclusters = Biclusters.from_lists([[0, 2]], [[1, 2]], [[1, -1]], [[0, 1]])
    assert biclusters.get_block(0, np.arange(12).reshape(3, 4)).tolist() == [[1, 2], [-10, -11]]
