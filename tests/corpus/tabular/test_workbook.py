"""Excel workbooks."""

import openpyxl
import pytest

from here_gluon.corpus.read import read_corpus
from here_gluon.errors import UserError


def test_workbook_with_notes_and_both_tables(tmp_path, get_tags):
    book = openpyxl.Workbook()
    book.active.append(["Title", "Notes on this export"])
    for name, rows in {
        "Data": [["Our questions"], [], [None, "ID", "Title", "Tags"], [None, 7, 2024, 1.0]],
        "Topics": [["id", "name", "unseen"], [1, "One", True]],
    }.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book["Data"]["B4"].number_format = "000"
    book.save(tmp_path / "all.xlsx")
    corpus = read_corpus(tmp_path / "all.xlsx")
    assert (corpus.ids, corpus.titles, get_tags(corpus)) == (["007"], ["2024"], [["1"]])
    assert (corpus.graph.topics[0].name, corpus.graph.topics[0].unseen) == ("One", True)
    book.copy_worksheet(book["Data"])
    book.save(tmp_path / "all.xlsx")
    with pytest.raises(UserError, match="both hold a questions table"):
        read_corpus(tmp_path / "all.xlsx")


def save_workbook(directory, rows, merged_ranges=(), number_format="General"):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for reference in merged_ranges:
        book.active.merge_cells(reference)
    book.active["A2"].number_format = number_format
    book.save(directory / "q.xlsx")
    return directory / "q.xlsx"


def test_merged_cell_applies_to_all_its_rows(tmp_path, get_tags):
    rows = [("title", "tags"), ("a", "x"), ("b", None), ("c", "y"), (None, "z")]
    corpus = read_corpus(save_workbook(tmp_path, rows, ["B2:B3", "A4:A5"]))
    assert (corpus.titles, get_tags(corpus)) == (["a", "b", "c"], [["x"], ["x"], ["y", "z"]])


def test_only_a_list_header_repeats_across_columns(tmp_path, get_tags):
    rows = [("Questions",), ("tags", None, "title", "body"), ("x", "y", "a", None)]
    corpus = read_corpus(save_workbook(tmp_path, rows, ["A1:D1", "A2:B2", "C3:D3"]))
    assert (corpus.titles, corpus.bodies, get_tags(corpus)) == (["a"], [""], [["x", "y"]])


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [
        (1.1, "0.00", "1.10"),
        (1.1, "General", "1.1"),
        (1.125, "0.0", "1.125"),
        (1.5, "0.0#_ ", "1.5"),
        (101102, "#,##0", "101,102"),
        (-7, "000", "-007"),
        (7, '"T-"00', "T-07"),
        (0.07, "0%", "7%"),
    ],
)
def test_numbers_are_read_as_displayed(tmp_path, value, number_format, expected):
    path = save_workbook(tmp_path, [("title", "tags"), (value, "x")], number_format=number_format)
    assert read_corpus(path).titles == [expected]


def test_escaped_surrogates(tmp_path):
    assert read_corpus(save_workbook(tmp_path, [("title", "tags"), ("a _xD83D__xDE00_", "x")])).titles == ["a 😀"]
    with pytest.raises(UserError, match="row 2: .*lone surrogate"):
        read_corpus(save_workbook(tmp_path, [("title", "tags"), ("a _xD83D_", "x")]))
