import json

import pytest
from support import ROOT

from here_gluon import cli


class CommandRunner:
    """Runs `here-gluon` in this process and returns standard output. `stderr` is that of the last call."""

    def __init__(self, capsys):
        self.capsys = capsys
        self.stderr = ""

    def __call__(self, *arguments, exit_code=0):
        try:
            actual_exit_code = cli.main(list(map(str, arguments)))
        except SystemExit as error:
            actual_exit_code = error.code
        stdout, self.stderr = self.capsys.readouterr()
        assert actual_exit_code == exit_code, self.stderr
        return stdout

    def run_json(self, *arguments):
        return [json.loads(line) for line in self(*arguments, "--json").splitlines()]

    def expect_error(self, *arguments, exit_code=1):
        assert self(*arguments, exit_code=exit_code) == ""
        return self.stderr


@pytest.fixture
def command(capsys):
    return CommandRunner(capsys)


@pytest.fixture
def model():
    """The directory of a `here` model, trained on examples/chinese with seven leaves hidden."""
    return ROOT / "tests" / "compatibility" / "fixtures" / "format-1"


@pytest.fixture
def get_scores(command):
    """A function that returns every topic's score for one question, best first."""

    def run_tag(model_directory, *options):
        (result,) = command.run_json("tag", model_directory, "--top-k", 999, *options, "程序员用什么机械键盘？")
        return {tag["id"]: tag["score"] for tag in result["topics"]}

    return run_tag
