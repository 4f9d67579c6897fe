"""Inference of the separator from a whole column."""

import pytest

from here_gluon.errors import UserError


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["eggs#hard boiling", "C##java", "C#"], [["eggs", "hard boiling"], ["C#", "java"], ["C#"]]),
        (["C#", "c#-4.0", "C#入门", "pkcs#11"], [["C#"], ["c#-4.0"], ["C#入门"], ["pkcs#11"]]),
        (["http://x.org/a#b"], [["http://x.org/a#b"]]),
        (["a#b", "c;d"], [["a#b"], ["c", "d"]]),
        (["Art", "Art history", "Art theory"], [["Art"], ["Art history"], ["Art theory"]]),
        (["art", "history of art", "art theory"], [["art"], ["history of art"], ["art theory"]]),
        (["8 9", "10"], [["8", "9"], ["10"]]),
        (["#a #b", "#a"], [["#a", "#b"], ["#a"]]),
        (["a b", "a c", "b c", "a b c"], [["a", "b"], ["a", "c"], ["b", "c"], ["a", "b", "c"]]),
        (["machine learning", "deep learning", "python"], [["machine learning"], ["deep learning"], ["python"]]),
    ],
)
def test_inferred_separator(read_tag_cells, cells, expected):
    assert read_tag_cells(cells) == expected


def test_ambiguous_spaces_require_the_option(read_tag_cells):
    cells = ["eggs boiling", "bread yeast", "eggs pans", "bread"]
    with pytest.raises(UserError, match="'eggs boiling'.*--tag-separator"):
        read_tag_cells(cells)
    with pytest.raises(UserError, match="--tag-separator"):
        read_tag_cells(["ice-cream milk", "bread food-safety"])
    assert read_tag_cells(cells, tag_separator="space") == [cell.split() for cell in cells]
    assert read_tag_cells(cells, tag_separator=",") == [[cell] for cell in cells]
    assert read_tag_cells(["a, b/c"], tag_separator="/") == [["a, b", "c"]]
