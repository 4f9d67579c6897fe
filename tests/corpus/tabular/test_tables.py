"""Tables in the forms that programs save give the clean result, or an error with the line and the cause."""

import gzip

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from here_gluon.corpus.read import read_corpus, stream_questions
from here_gluon.errors import UserError

CLEAN = "id,title,topics,split\n007,程序员用什么机械键盘？,键盘|编程,train\nNA,猫为什么怕水,宠物,valid\n"
PROPERTY_SETTINGS = settings(
    max_examples=60, deadline=None, derandomize=True, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
CELL_TEXTS = st.text("ab07 \n\t,;|\"'\\>[]{}猫，é", min_size=1, max_size=10).map(str.strip).filter(bool)


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "gbk", "gb18030", "utf-16")),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        gzip.compress(CLEAN.encode("gbk")),
        *(CLEAN.replace(",", delimiter) for delimiter in (";", "\t", ", ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", "\n,,,\n", ",\n")),
        *(CLEAN.replace("键盘|编程", f'"键盘{mark}编程"') for mark in (",", ";", "，", "、", "\n", " ; ")),
        *(CLEAN.replace("键盘|编程", cell) for cell in ("\"['键盘', '编程']\"", "['键盘' '编程']", "<键盘><编程>")),
        *(above + CLEAN for above in ("问题\n\n", "sep=,\n", "Title,My export\nDate,today\n")),
        CLEAN.replace("id,title,topics,split", " ID ,Question ,TAGS,Split"),
        CLEAN.replace("id,title,topics", "编号,标题,话题").replace("valid", "Dev"),
        CLEAN.replace("train", "ｔｒａｉｎ"),
        CLEAN.replace("topics", "tag1,tag2").replace("|", ",").replace("宠物", "宠物,"),
        CLEAN.replace("\nNA", "\n\ufeffid,title,topics,split\nNA"),
    ],
    ids=lambda _: "",
)
def test_saved_forms(write_files, get_tags, content):
    corpus = read_corpus(write_files({"questions.csv": content}))
    assert corpus.ids == ["007", "NA"]
    assert corpus.titles == ["程序员用什么机械键盘？", "猫为什么怕水"]
    assert get_tags(corpus) == [["键盘", "编程"], ["宠物"]]
    assert corpus.split.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("csv", "", "is empty"),
        ("csv", "title,topics\n", "header but no questions"),
        ("csv", "title,stuff\na,b\n", "line 1: .*'title' and 'topics'"),
        ("csv", "title,tags,labels\na,b,c\n", "line 1: .*'tags' and 'labels'"),
        ("csv", 'title,topics\n"a\nb",x\n\nc,y,z\n', "line 5: 'z' is in a column past"),
        ("csv", 'title,topics\na,x\n"b,y\nc,z\n', "line 3: a quotation mark is unmatched"),
        ("csv", "title,topics\nbroken\ntitle,x\n", "line 2: the row ends after 1"),
        ("csv", "id,title,topics\n1,a,x\n1,b,x\n", "line 3: duplicate question id '1', first used in .*line 2"),
        ("csv", "id,title,topics\n7.1358E+18,a,x\n", "line 2: .*rounded"),
        ("csv", "title,topics,split\na,x,train\nb,x,\n", "line 3: the split is empty"),
        ("csv", "title,topics,split\na,x,trian\n", "line 2: .*'trian'"),
        ("csv", "title,topics\na,\n", "no question has a topic"),
        ("csv", CLEAN.encode() + b"3,\xff,x,test\n", "line 4: not utf-8 text"),
        ("csv", CLEAN.encode("utf-16-le"), "line 1: .*--encoding"),
        ("csv.gz", gzip.compress(CLEAN.encode())[:-12], "incomplete gzip"),
        ("jsonl", '{"title": "a", "topics": ["x"]}\n\n{"title": "b', "line 3: not a JSON object"),
        ("json", '[{"title": "a", "topics": ["x"]},\n', "truncated"),
        ("json", '[\n{"title": "a",\n"topics": x}]', "line 3: not a JSON object"),
        ("json", '["a", "b"]', "line 1: expected JSON objects"),
        ("parquet", "not Parquet", "as a Parquet file"),
        ("csv", "title,topics\na,\"['x', 'y\"\n", "line 2: .*malformed or truncated"),
        ("jsonl", '{"title": "a", "topics": [[0, 4, "x"], [5, 6, "y"]]}', "line 1: expected text"),
        ("jsonl", '{"title": "a\\ud83d", "topics": ["x"]}', "line 1: .*half of a character"),
        ("jsonl", '{"title": ' + "[" * 100_000, "line 1: .*nested"),
        ("xlsx", "not a workbook", "as an .xlsx workbook"),
        ("xlsx", [["id", "title", "topics"], [], [7135802359405653535, "a", "x"]], "row 3: .*rounded"),
        ("xlsx", [["title", "topics"], ["a", "#N/A"]], "row 2: .*#N/A"),
        ("xls", "old", "save it as .xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_errors_give_location_and_cause(write_files, name, content, message):
    with pytest.raises(UserError, match=f"questions.{name}.*{message}"):
        read_corpus(write_files({f"questions.{name}": content}))


@PROPERTY_SETTINGS
@given(
    st.lists(st.tuples(CELL_TEXTS, CELL_TEXTS, CELL_TEXTS), min_size=1, max_size=5, unique_by=lambda row: row[0]),
    st.sampled_from(["csv", "tsv", "jsonl", "xlsx", "json", "parquet"]),
)
def test_text_round_trips_through_every_format(write_files, rows, suffix):
    if suffix == "tsv":
        rows = [(f"{n}", title.replace("\t", " "), body.replace("\t", " ")) for n, (_, title, body) in enumerate(rows)]
    path = write_files({f"questions.{suffix}": [("id", "title", "body", "topics"), *((*row, "x") for row in rows)]})
    corpus = read_corpus(path)
    assert list(zip(corpus.ids, corpus.titles, corpus.bodies, strict=True)) == rows
    assert list(stream_questions(path / f"questions.{suffix}")) == rows


@PROPERTY_SETTINGS
@given(
    st.sampled_from(["questions.csv", "questions.tsv", "questions.txt", "topics.csv", "hierarchy.csv"]),
    st.sampled_from([b"", b"title,topics\n", b"id,name,parents\n", b"path\n", b"child,parent\n", b"__label__"]),
    st.binary(max_size=30) | st.text("ax >,;\n\t\"'[]<\\", max_size=30).map(str.encode),
)
def test_arbitrary_bytes_give_corpus_or_user_error(write_files, name, start, rest):
    files = {} if name.startswith("questions") else {"questions.csv": "title,topics\nq,a\n"}
    try:
        corpus = read_corpus(write_files({**files, name: start + rest}))
    except UserError as error:
        assert "语料" in str(error)
    else:
        assert len(corpus.labels) == len(corpus.titles) > 0 and corpus.labels.values.max() < len(corpus.graph)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl", "json", "parquet"])
def test_indicator_columns(write_files, get_tags, suffix):
    rows = [("text", "views", "eggs", "C#"), ("a", 12, 1, 0), ("b", 7, 1, 1), ("c", 0, 0, 1)]
    assert get_tags(read_corpus(write_files({f"q.{suffix}": rows}))) == [["eggs"], ["eggs", "C#"], ["C#"]]


def test_indicator_column_rejects_a_non_binary_value(write_files):
    with pytest.raises(UserError, match="line 62: .*'eggs'.*'7'"):
        read_corpus(write_files({"q.csv": "text,eggs,pans\n" + "a,x,\nb,,x\n" * 30 + "c,7,\n"}))
    with pytest.raises(UserError, match="line 3: .*'eggs'.*'l'"):
        read_corpus(write_files({"q.csv": "text,eggs,pans,tea\na,1.00E+00,0,0\nb,l,1,0\nc,0,0,1\n"}))


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_default_ids_count_blank_rows(write_files, suffix):
    path = write_files({f"q.{suffix}": [("title", "tags"), ("a", "x"), ("", ""), ("c", "x")]}) / f"q.{suffix}"
    assert [question.id for question in stream_questions(path)] == read_corpus(path).ids == ["1", "3"]
