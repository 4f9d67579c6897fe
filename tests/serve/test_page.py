"""The page and the API docs in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support import CHINESE

from here_gluon import Tagger, train
from here_gluon.corpus.read import read_corpus

QUESTION = "程序员用什么机械键盘？"
MARKUP = '<img src=x onerror="document.title=1"><b>键盘</b>'
FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PHONE = {"width": 360, "height": 640}
FIND_OVERFLOWING_ELEMENTS = """() => [...document.querySelectorAll("body *")]
    .filter((x) => x.getBoundingClientRect().right > innerWidth || (x.clientWidth && x.scrollWidth > x.clientWidth + 1))
    .filter((x) => !x.matches("input, [title]")).map((x) => x.outerHTML.slice(0, 80))"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or shutil.which("chromium-browser")
    if not executable:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=[*FLAGS, "--no-first-run", "--disable-sync"])


@pytest.fixture
def page(browser):
    """A test fails if its page throws, violates its Content-Security-Policy or requests an external resource."""
    page = browser.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda r: (errors.append(r.request), r.abort()))
    yield page
    page.close()
    assert not errors


def submit_question(page, question):
    page.get_by_label("Question").fill(question)
    page.get_by_label("Question").press("Enter")


def test_tag_then_select_a_topic(page, url, tagger):
    tags = tagger.tag(QUESTION, paths=True)[0]["topics"]
    page.goto(url)
    page.locator("#examples button").first.click()
    expect(page.locator(".topic")).to_have_count(5)
    submit_question(page, QUESTION)
    expect(page.locator("#topics .name")).to_have_text([f"{n}. {tag['name']}" for n, tag in enumerate(tags, 1)])
    expect(page.locator("#topics .score")).to_have_text([f"{tag['score']:.4f}" for tag in tags])
    expect(page.locator("#topics .path")).to_have_text([" ".join(f"{n} ›" for n in tag["path"][:-1]) for tag in tags])
    page.locator(".topic").nth(3).click()
    expect(page.locator("#explanation h2")).to_contain_text(tags[3]["name"])
    words = tagger.explain(QUESTION, tags[3]["id"]).to_dict()["maps"][0]["lines"][0]
    expect(page.locator(".line").first.locator(".word")).to_have_text([f"{w['text']}{w['weight']:.2f}" for w in words])
    strongest = page.locator(".word span", has_text=max(words, key=lambda word: word["weight"])["text"]).first
    expect(strongest).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")

    submit_question(page, "咖啡 " * 31)
    expect(page.get_by_role("status")).to_contain_text("truncated")
    submit_question(page, "qqq")
    expect(page.get_by_role("status")).to_have_text("No topics: the model knows none of its words.")
    expect(page.locator("#explanation")).to_be_empty()


def test_a_new_topic_stays_text_and_fits_a_phone(page, url):
    page.set_viewport_size(PHONE)
    page.goto(url)
    page.get_by_text("Try a new topic").click()
    page.get_by_label("Name").fill(MARKUP)
    page.get_by_label("Parent").fill("数码")
    expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(["数码产品 (gadgets)科技 ›"])
    submit_question(page, MARKUP)
    expect(page.get_by_role("alert")).to_contain_text("unknown parent '数码'")
    expect(page.get_by_role("alert")).to_be_in_viewport(ratio=1)

    page.get_by_label("Parent").press("Enter")
    expect(page.get_by_label("Parent")).to_have_value("数码产品")
    submit_question(page, MARKUP)
    expect(page.locator(".topic[aria-pressed=true]")).to_contain_text(MARKUP)
    expect(page.locator(".topic[aria-pressed=true] .path")).to_have_text("科技 › 数码产品 ›")
    expect(page.locator("#explanation h2")).to_contain_text(MARKUP)
    expect(page.locator("img, b")).to_have_count(0)
    expect(page.get_by_role("alert")).to_be_hidden()
    assert page.evaluate(FIND_OVERFLOWING_ELEMENTS) == []

    page.get_by_text("Try a new topic").click()
    submit_question(page, QUESTION)
    expect(page.locator("#explanation")).to_contain_text(QUESTION)
    expect(page.locator("#topics")).not_to_contain_text("(new)")


def test_running_and_failed_requests_are_visible(page, url):
    page.goto(url)
    page.route("**/tag", lambda route: None)  # Left pending.
    page.route("**/topics?*", lambda route: route.abort())
    expect(page.locator("#examples")).to_be_visible()
    expect(page.get_by_role("progressbar")).to_be_hidden()
    submit_question(page, QUESTION)
    expect(page.get_by_role("progressbar")).to_be_in_viewport()
    page.get_by_text("Try a new topic").click()
    page.get_by_label("Parent").fill("a")
    expect(page.get_by_role("alert")).to_have_text("The server does not respond.")
    page.unroute_all(behavior="ignoreErrors")


def test_reviews_download_as_a_questions_table(page, start_server, tagger, tmp_path):
    tags = tagger.tag(QUESTION, top_k=26)[0]["topics"]
    with start_server(tagger, tags[1]["score"]) as url:
        page.goto(url)
        expect(page.locator("#model")).to_contain_text("threshold")
        submit_question(page, QUESTION)
        expect(page.get_by_text("Below the threshold")).to_have_count(3)
        for label, index in (("Accept", 0), ("Accept", 1), ("Reject", 1), ("Accept", 2), ("Accept", 2)):
            page.get_by_label(f"{label} {tags[index]['name']}", exact=True).click()
        page.get_by_label("Add a missing topic").fill(tags[-1]["id"])
        page.get_by_role("listbox").get_by_role("option").first.click()
        page.reload()
        submit_question(page, QUESTION)
        expect(page.locator(".accept[aria-pressed=true]")).to_have_count(2)
        with page.expect_download() as download:
            page.get_by_role("button", name="Download").click()
        download.value.save_as(tmp_path / download.value.suggested_filename)
    shutil.copy(CHINESE / "topics.jsonl", tmp_path)
    corpus = read_corpus(tmp_path)
    assert corpus.titles == [QUESTION]
    assert {corpus.graph.topics[index].id for index in corpus.labels[0]} == {tags[0]["id"], tags[-1]["id"]}


def test_a_model_that_reads_bodies_and_has_no_attention(page, start_server, tmp_path):
    model_directory = train(CHINESE, tmp_path / "model", "bigru", vector_size=16, hidden=4, epochs=1)
    with start_server(Tagger.load(model_directory)) as url:
        page.goto(url)
        page.get_by_label("Body").fill("咖啡的产地")
        submit_question(page, QUESTION)
        expect(page.locator("#explanation")).to_contain_text("产地")
        expect(page.get_by_text("Try a new topic")).to_be_hidden()


def test_the_api_docs_work_offline(page, url):
    page.goto(url + "/docs")
    page.get_by_text("Tag Batch", exact=True).click()
    page.get_by_role("button", name="Try it out").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"score"')
