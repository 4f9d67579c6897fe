import json
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

import httpx
import pytest
from support import CHINESE, write_jsonl

from here_gluon import Tagger, UserError
from here_gluon.serve import schema
from here_gluon.serve.run import open_listener, run_server
from here_gluon.system.cancellation import raise_if_cancelled

QUESTION = "程序员用什么机械键盘？"
TITLES = [json.loads(line)["title"] for line in (CHINESE / "questions.jsonl").read_text("utf-8").splitlines()]
JSON = {"Content-Type": "application/json"}


def approximate_result(result):
    """A matrix product may round differently in a batch of another size."""
    return result | {"topics": [tag | {"score": pytest.approx(tag["score"], abs=1e-5)} for tag in result["topics"]]}


@pytest.mark.parametrize(
    "options", [{}, {"top_k": 2, "paths": True, "among": "unseen"}, {"under": ["life"], "exclude": ["咖啡"]}]
)
def test_tag_is_the_python_api(client, tagger, options):
    assert client.post("/tag", json={"title": QUESTION} | options).json() == tagger.tag(QUESTION, **options)[0]


def test_a_batch_keeps_order_ids_and_reasons(client, tagger):
    questions = [*TITLES * 3, "", "qqq", {"id": "007", "title": QUESTION}, {"id": 0, "title": QUESTION, "body": None}]
    results = client.post("/tag/batch", json={"questions": questions}).json()["results"]
    assert results == list(map(approximate_result, tagger.tag(questions)))
    assert [result["id"] for result in results[-4:]] == ["181", "182", "007", "0"]


def test_32_clients_get_the_answers_of_one(client):
    requests = [{"title": title, "top_k": 1 + n % 3} for n, title in enumerate(TITLES * 2)]
    requests[::20] = [{"title": QUESTION, "top_k": 30, "topics": [{"name": f"键盘 {n}"}]} for n in range(6)]
    alone = [client.post("/tag", json=request).json() for request in requests]
    with ThreadPoolExecutor(32) as clients:
        together = list(clients.map(lambda request: client.post("/tag", json=request).json(), requests))
    assert together == list(map(approximate_result, alone))


def test_a_new_topic_lasts_one_request(client):
    request = {"title": QUESTION, "top_k": 100, "paths": True}
    topics = [{"name": "键盘", "parents": ["数码产品"]}]
    before = client.post("/tag", json=request).json()
    tags = client.post("/tag", json=request | {"topics": topics}).json()["topics"]
    assert [tag["path"] for tag in tags if tag["id"] == "键盘"] == [["科技", "数码产品", "键盘"]]
    assert client.post("/tag", json=request).json() == before
    assert client.post("/explain", json={"title": QUESTION, "topic": "键盘"}).status_code == 422


def test_explain_is_the_python_api(client, tagger):
    request = {"title": QUESTION, "topic": "劳动法"}
    expected = tagger.explain(QUESTION, "劳动法")
    assert client.post("/explain", json=request).json() == expected.to_dict()
    assert client.post("/explain/html", json=request).text == expected.to_html()


def test_topic_search(client):
    def search_topics(**params):
        response = client.get("/topics", params=params).json()
        return response["total"], [topic["id"] for topic in response["topics"]]

    assert search_topics(q="ＬＡＷ") == (2, ["law", "labour-law"])
    assert search_topics(q="键盘 机械") == (1, ["keyboard"])
    assert search_topics(q="qqq") == (0, [])
    assert search_topics(q="法", limit=1) == (2, ["law"])


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/tag", "{", "JSON"),
        ("/tag", {}, "title: Field required"),
        ("/tag", {"title": "x", "topk": 1}, "topk"),
        ("/tag", {"title": "x", "top_k": 0}, "top_k"),
        ("/tag", {"title": "x", "min_score": float("nan")}, "finite"),
        ("/tag", {"title": "\ud800"}, "title"),
        ("/tag", {"title": "x", "\ud800": 1}, "unicode"),
        ("/tag", {"title": "x" * (schema.MAX_TEXT_LENGTH + 1)}, "at most 100000"),
        ("/tag", {"title": "x", "topics": "topics.csv"}, "topics"),
        ("/tag", {"title": "x", "topics": [{"name": "a", "parents": ["nothing"]}]}, "unknown parent"),
        ("/tag", {"title": "x", "topics": [{"name": "a", "parents": ["a"]}]}, "cycle"),
        ("/tag/batch", {"questions": ["x"] * (schema.MAX_QUESTION_COUNT + 1)}, "at most 1000"),
        ("/explain", {"title": "qqq"}, "none of its words"),
    ],
)
def test_an_invalid_request_gets_a_short_reason(client, path, body, message):
    response = client.post(path, content=body if isinstance(body, str) else json.dumps(body), headers=JSON)
    assert response.status_code == 422
    assert message in response.json()["detail"] and len(response.content) < 400


def test_a_form_is_not_taken_for_json(client):
    response = client.post("/tag", content='{"title": "x"}', headers={"Content-Type": "text/plain"})
    assert response.status_code == 422 and "Content-Type" in response.json()["detail"]


@pytest.mark.parametrize(
    "partial_request",
    [
        b"Content-Length: 9000000000\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n\r\nfffffff\r\n" + b" " * (schema.MAX_REQUEST_BYTES + 1),
    ],
    ids=["declared", "chunked"],
)
def test_a_large_request_is_rejected_before_it_ends(client, partial_request):
    with socket.create_connection((client.base_url.host, client.base_url.port), timeout=30) as connection:
        connection.sendall(
            b"POST /tag HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n" + partial_request
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


@pytest.mark.parametrize(("host", "status"), [("localhost:8000", 200), ("[::1]:8000", 200), ("site.example", 400)])
def test_only_loopback_names_are_served(client, host, status):
    assert client.get("/model", headers={"Host": host}).status_code == status


def test_a_port_in_use_and_a_missing_extra(tagger, monkeypatch):
    with open_listener("127.0.0.1", 0) as listener, pytest.raises(UserError, match="in use"):
        run_server(tagger, port=listener.getsockname()[1])
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(UserError, match="'serve' extra"):
        run_server(tagger, port=0)


def test_the_command_serves_until_ctrl_c(here_model_directory):
    command = [sys.executable, "-m", "here_gluon.cli", "serve", str(here_model_directory), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+/", server.stderr.readline())[0]
            assert (
                len(httpx.post(url + "tag", json={"title": QUESTION}, timeout=60, trust_env=False).json()["topics"])
                == 5
            )
            server.send_signal(signal.SIGINT)
            assert (server.wait(30), server.stderr.read()) == (0, "")
        finally:
            server.kill()


@pytest.mark.parametrize(
    ("row", "expected_path"),
    [
        ({"id": "keyboard", "name": "键盘"}, ["科技", "数码产品", "键盘"]),
        ({"id": "keyboard", "name": "键盘", "parents": []}, ["键盘"]),
        ({"id": "keyboard", "name": "键盘", "parents": ["life"], "synonyms": ["键帽"]}, ["生活", "键盘"]),
        ({"name": "机械键盘", "parents": ["生活"]}, ["生活", "机械键盘"]),
        ({"name": "机械键盘", "description": "手感"}, ["科技", "数码产品", "机械键盘"]),
    ],
)
def test_python_a_file_and_http_merge_topics_alike(client, tagger, tmp_path, row, expected_path):
    options = {"top_k": 100, "paths": True}
    (expected,) = tagger.tag(QUESTION, topics=[row], **options)
    assert [tag["path"] for tag in expected["topics"] if tag["id"] == "keyboard"] == [expected_path]
    assert tagger.tag(QUESTION, topics=write_jsonl(tmp_path / "topics.jsonl", [row]), **options) == [expected]
    assert client.post("/tag", json={"title": QUESTION, "topics": [row]} | options).json() == expected


def test_a_result_reports_text_that_was_not_read(client):
    assert client.get("/model").json()["reads_bodies"] is False
    result = client.post("/tag", json={"title": "咖啡 " * 31, "body": "键盘"}).json()
    assert (result["truncated"], result["body_ignored"]) == (True, True)


def test_the_servers_min_score_is_a_default(start_server, tagger):
    min_score = tagger.tag(QUESTION)[0]["topics"][1]["score"]
    with start_server(tagger, min_score) as url, httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
        assert client.get("/model").json()["min_score"] == min_score
        for options, expected_count in (({}, 2), ({"min_score": None}, 2), ({"min_score": 0}, 5)):
            assert len(client.post("/tag", json={"title": QUESTION} | options).json()["topics"]) == expected_count


@pytest.mark.parametrize("path", ["/tag", "/explain"])
def test_a_disconnect_aborts_the_running_request(start_server, tagger, path):
    started = threading.Event()
    timed_out = threading.Event()

    class SlowTagger(Tagger):
        def with_topics(self, topics):
            started.set()
            for _ in range(6000):
                raise_if_cancelled()
                time.sleep(0.01)
            timed_out.set()

    with start_server(SlowTagger(tagger.bundle, tagger.lock)) as url:
        connection = HTTPConnection(url.removeprefix("http://"))
        connection.request("POST", path, json.dumps({"title": QUESTION, "topics": [{"name": "a"}]}), JSON)
        assert started.wait(60)
        connection.close()
        assert httpx.post(f"{url}/tag", json={"title": QUESTION}, timeout=120, trust_env=False).json()["topics"]
        assert not timed_out.is_set()
