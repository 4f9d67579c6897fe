import json
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from here_gluon.cli.console import parse_settings
from here_gluon.errors import UserError
from here_gluon.reproduce.options import format_make_command, parse_options, split_assignments


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('roots=["p2241"]', {"roots": ["p2241"]}),
        ('roots=["a b", "12"]  epochs=2', {"roots": ["a b", "12"], "epochs": 2}),
        ("""roots='["p2241"]' here.widths=[2, 3]""", {"roots": ["p2241"], "here.widths": [2, 3]}),
        (r"roots=[\"p2241\"]", {"roots": ["p2241"]}),
        ("""vectors="a b#.txt" 'hierarchy=c d.csv'""", {"vectors": "a b#.txt", "hierarchy": "c d.csv"}),
        ("vectors=[1].txt", {"vectors": "[1].txt"}),
        (" ", {}),
    ],
)
def test_set_keeps_json_and_obeys_shell_quoting(text, expected):
    assert parse_settings(split_assignments(text)) == expected


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.text()), st.text())
def test_any_json_list_and_any_quoted_text_survive(roots, path):
    assignments = [f"roots={json.dumps(roots, ensure_ascii=False)}", f"vectors={path}"]
    assert split_assignments(f"{assignments[0]} {shlex.quote(assignments[1])}") == assignments


def test_an_unclosed_quotation_is_reported():
    with pytest.raises(UserError, match="SET cannot be parsed"):
        split_assignments("vectors='a")


def test_the_recorded_command_uses_makes_variables():
    options = parse_options(["reproduce", "--redraw", "--out=a b", "--older-code=1"])
    assert format_make_command(options) == "make reproduce REDRAW=1 OUT='a b' OLDER_CODE=1"
