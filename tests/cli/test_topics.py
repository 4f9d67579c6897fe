"""Topics that are added, edited or removed with no training."""

import pytest

from here_gluon import Tagger


@pytest.fixture
def write_table(tmp_path):
    def write_file(text):
        (tmp_path / "topics.csv").write_text(text, "utf-8")
        return tmp_path / "topics.csv"

    return write_file


def find_changed_ids(before, after):
    return {name for name in before.keys() & after.keys() if abs(before[name] - after[name]) > 1e-6}


def test_only_changed_topics_and_their_descendants_change_score(model, get_scores, write_table):
    before = get_scores(model)
    path = write_table("id,name,description,parents\ngadgets,电脑,手机和电池,tech;life\nmouse,键盘手感,,电脑\n")
    after = get_scores(model, "--topics", path)
    assert after.keys() - before.keys() == {"mouse"} and find_changed_ids(before, after) == {
        "gadgets",
        "phone",
        "keyboard",
    }
    unseen = get_scores(model, "--topics", path, "--among=unseen")
    assert unseen.keys() == get_scores(model, "--among=unseen").keys() | {"mouse"}


def test_a_row_may_omit_its_parents_or_its_id(model, write_table):
    tagger = Tagger.load(model)
    rows = [{"id": "keyboard", "name": "键盘, 鼠标"}, {"name": "咖啡", "description": "饮品"}]
    for source in (rows, write_table('id,name,description\nkeyboard,"键盘, 鼠标",\n,咖啡,饮品\n')):
        edited = tagger.with_topics(source)
        assert [(t.id, t.parents, t.unseen) for t in edited.graph.topics] == [
            (t.id, t.parents, t.unseen) for t in tagger.graph.topics
        ]
        assert edited.graph.topics[edited.graph.index["coffee"]].description == "饮品"
    again = edited.with_topics(write_table('id,name,parents\nnew,手感,"键盘, 鼠标"\ncoffee,咖啡,\n')).graph
    assert [again.topics[again.index[name]].parents for name in ("new", "coffee")] == [("keyboard",), ()]


def test_a_row_without_an_id_adds_to_a_topics_parents(model, write_table):
    for source in ([{"name": "咖啡", "parents": ["健康"]}], write_table("child,parent\n咖啡,健康\n")):
        graph = Tagger.load(model).with_topics(source).graph
        assert graph.topics[graph.index["coffee"]].parents == ("food", "health")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,name,parents\nnew,新,nowhere\n", "topics.csv, line 2: topic '新' (id 'new') has the unknown parent"),
        ("id,name,parents\ntech,科技,python\n", "cycle"),
        ("id,name\n", "no topics"),
    ],
)
def test_invalid_topics_are_reported(command, model, write_table, text, message):
    assert message in command.expect_error("tag", model, "咖啡", "--topics", write_table(text))


def test_a_new_topic_stays_text_and_its_unknown_words_are_reported(command, model, write_table):
    arguments = "tag", model, "咖啡", "--topics", write_table("id,name\n@new,=zzz(\x1b[2J)\n"), "--under=@new"
    assert ",'@new,'=zzz(" in command(*arguments, "--csv")
    assert "knows no word of 1 of these topics" in command.stderr
    assert "\x1b" not in command(*arguments) + command.stderr


def test_changes_can_be_saved(command, model, get_scores, write_table, tmp_path):
    path = write_table("id,name,parents\nmouse,键盘手感,gadgets\n")
    output_directory = tmp_path / "新 model"
    arguments = "topics", model, "--topics", path, "--remove=美食", "--remove=pets", "--out", output_directory
    assert "25 topics" in command(*arguments) and "25 topics" in command(*arguments)
    before = get_scores(model, "--topics", path)
    after = get_scores(output_directory)
    assert before.keys() - after.keys() == {"food", "pets"} and find_changed_ids(before, after) == {"baking", "coffee"}

    same_directory = "topics", output_directory, "--remove=mouse", "--out", output_directory
    assert "--overwrite" in command.expect_error(*same_directory)
    command(*same_directory, "--overwrite")
    assert get_scores(output_directory) == pytest.approx(
        {name: score for name, score in after.items() if name != "mouse"}
    )
    assert "--remove" in command.expect_error("topics", model, "--out", tmp_path / "same")
