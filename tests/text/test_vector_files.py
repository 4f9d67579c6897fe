import gzip

import numpy as np
import pytest
from gensim.models import FastText
from gensim.models.fasttext import save_facebook_model

from here_gluon.errors import UserError
from here_gluon.text.vector_files import read_vector_file

ROWS = "猫 1 2\nPython 3 -4\n"
TRUNCATED_WORD = "长长".encode()[:-1]
COMPRESSED = gzip.compress("".join(f"w{index} {index} 1\n" for index in range(500)).encode())


def encode_binary(*rows):
    return b"%d 2\n" % len(rows) + b"\n".join(word + b" " + np.float32(vector).tobytes() for word, vector in rows)


BINARY = encode_binary(("猫".encode(), [1, 2]), (b"Python", [3, -4]))


def read_content(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    words, vectors = read_vector_file(path)
    return words, vectors.tolist()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("v.txt", "2 2\n" + ROWS),
        ("glove.txt", ROWS),
        ("glove.txt", ROWS + "\n"),
        ("v.vec", f"2 2\n{ROWS}\n".replace("\n", " \r\n")),
        ("v.txt.gz", gzip.compress(ROWS.encode())),
        ("v.bin", BINARY),
    ],
    ids=lambda _: "",
)
def test_file_formats(tmp_path, name, content, caplog):
    assert read_content(tmp_path / name, content) == (["猫", "Python"], [[1, 2], [3, -4]])
    assert not caplog.text


@pytest.mark.parametrize(
    "content",
    [
        "3 2\nnew york 5 6\n" + ROWS,
        "new york 5 6\n" + ROWS,
        ROWS + ". . . 5 6\n",
        ROWS + "windows 10 0.5 0.6\n",
        b"3 2\n" + ROWS.encode() + TRUNCATED_WORD + b" 5 6\n",
        encode_binary((TRUNCATED_WORD, [5, 6]), ("猫".encode(), [1, 2]), (b"Python", [3, -4])),
    ],
    ids=lambda _: "",
)
def test_unusable_word_is_skipped_and_counted(tmp_path, content, caplog):
    assert read_content(tmp_path / "v", content) == (["猫", "Python"], [[1, 2], [3, -4]])
    assert "skipped 1 of 3 words" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("v.txt", "", "no vectors"),
        ("v.txt", "2 2\n", "truncated"),
        ("v.txt", "2 2\na 1 2\nb 1\n", "line 3: this vector has 1 numbers, and the others 2"),
        ("v.txt", "a 0.1 0.2\nb 0.1 0.2 0.3\n", "line 2: this vector has 3 numbers"),
        ("v.txt", "2 3\n" + ROWS, "line 2: this vector has 2 numbers"),
        ("v.txt", "1 2\n" + ROWS, "header gives 1 vectors, but 2 follow"),
        ("v.txt", "3 2\n" + ROWS, "header gives 3 vectors, but 2 follow"),
        ("v.txt", "a 1 2\n\nb 1 2\n", "line 2: a blank line"),
        ("v.txt", "a 1 2\nb nan 2\n", "vector 2, of 'b', contains NaN"),
        ("v.txt", "a 1 2\nb x 2\n", "line 2: 'x' is not a number"),
        ("v.txt", "\ufeff2 2\n" + ROWS, "byte-order mark"),
        ("v.txt", "a 1 2\n话题 1 2\n".encode("gbk"), "not UTF-8: 1 of 2 words"),
        ("v.txt", b"a" * 2**21, "line 1: longer than the limit"),
        ("v.bin", BINARY[:-3], "truncated"),
        ("v.txt.gz", COMPRESSED[:-40], "truncated"),
        ("v.txt.gz", COMPRESSED[:20] + bytes(20) + COMPRESSED[40:], "damaged"),
        ("v.txt.gz", ROWS, "damaged"),
    ],
    ids=lambda _: "",
)
def test_error_names_the_file_and_the_cause(tmp_path, name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_content(tmp_path / name, content)


def test_fasttext_model(tmp_path):
    model = FastText([["猫", "cat", "dog"]], vector_size=4, min_count=1, bucket=50, epochs=1, workers=1)
    path = tmp_path / "v.bin"
    save_facebook_model(model, str(path))
    words, vectors = read_vector_file(path, trusted=False)
    assert sorted(words) == ["cat", "dog", "猫"]
    np.testing.assert_allclose(vectors, model.wv[words], rtol=1e-6)

    content = path.read_bytes()
    with pytest.raises(UserError, match="truncated"):
        read_content(path, content[:300])
    label_count_offset = 72  # In the dictionary's header.
    with pytest.raises(UserError, match="supervised or quantized fastText"):
        read_content(path, content[:label_count_offset] + b"\1" + content[label_count_offset + 1 :])
