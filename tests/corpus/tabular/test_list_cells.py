"""List-valued cells."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from here_gluon.corpus.tabular.list_cells import ListCellParser
from here_gluon.errors import UserError


@settings(max_examples=100, deadline=None, derandomize=True)
@given(st.permutations(["a", "a, b", "b2, c; d", "猫、狗", "e|f", "g"]), st.integers(1, 6), st.sampled_from(",;|，、"))
def test_known_names_are_never_split(names, count, separator):
    assert ListCellParser(names).parse_cell(separator.join(names[:count])) == names[:count]


@pytest.mark.parametrize(
    "cell",
    [
        "('a b', 'C#')",
        "{'a b', 'C#'}",
        "['a b'\n 'C#']",
        "[u'a b', u'C#', nan]",
        "array(['a b', 'C#'], dtype='<U3')",
        "[np.str_('a b'), np.str_('C#')]",
        'c("a b", "C#")',
        '{"a b",C#}',
        "[a b, C#]",
        "(a b, C#)",
        "'a b', 'C#'",
        "<a b>, <C#>",
        "a b\nNULL\nC#",
        '[["a b", "C#"]]',
        '{"choices": ["a b", "C#"]}',
        "{'a b': True, 'x': False, 'C#': 1.0}",
        {"a b": "0.9", "x": "0.0", "C#": "1"},
        [{"id": "1", "name": "a b"}, {"label": "C#", "score": "0.4"}],
    ],
    ids=str,
)
def test_printed_collections(cell):
    assert ListCellParser().parse_cell(cell) == ["a b", "C#"]


@pytest.mark.parametrize(
    "name", ["(S)-lactate", "(spam)", "[Fe] clusters", "c(x) plots", "'tis", "vector<int>", "none"]
)
def test_names_with_brackets_are_not_collections(name):
    assert ListCellParser().parse_cell(name) == [name]


@pytest.mark.parametrize("cell", ["[]", "()", "{}", "set()", "[nan]", "NaN", "<NA>", "\\N", None])
def test_empty_cells(cell):
    assert ListCellParser().parse_cell(cell) == []


@pytest.mark.parametrize("cell", ["['a', 'b", "[1 2 ... 9]", '{"start": 1, "text": "a"}', "[('a', 1), ('b', 2)]"])
def test_malformed_collections_are_rejected(cell):
    with pytest.raises(UserError):
        ListCellParser().parse_cell(cell)


NAMES = st.text("ab 1,'\"\\/:#[]()猫😀", min_size=1, max_size=6).map(str.strip).filter(bool)


@settings(max_examples=150, deadline=None, derandomize=True)
@given(
    st.lists(NAMES, min_size=1, max_size=5, unique=True),
    st.sampled_from([list, tuple, np.array, lambda names: dict.fromkeys(names, 1)]),
    st.sampled_from([str, repr]),
)
def test_any_printed_list_round_trips(names, container, serialize):
    assert ListCellParser().parse_cell(serialize(container(names))) == names
    assert ListCellParser().parse_cell(json.dumps(names)) == names
