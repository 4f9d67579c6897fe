from here_gluon.system.strings import format_table


def test_columns_are_aligned_by_display_width():
    assert format_table([["机械键盘", "a"], ["keyboards", "b"]], indent=" ") == " 机械键盘   a\n keyboards  b"


def test_cells_are_formatted_but_strings_are_not_parsed():
    table = format_table([["", "id", "F1"], [12345, "007", 0.5], [None, "1.10", "a\n\x1b[1m"]])
    assert table.splitlines() == ["        id    F1", "12,345  007   0.5000", "-       1.10  a  [1m"]
