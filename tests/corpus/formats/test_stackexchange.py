"""Stack Exchange dumps."""

import pytest

from here_gluon.corpus.read import read_corpus, stream_questions
from here_gluon.errors import UserError

POSTS = """\ufeff<?xml version="1.0" encoding="utf-8"?>
<posts>
  <row Id="1" PostTypeId="1" Title="Is a &lt;b&gt; ok?" Tags="&lt;c++&gt;&lt;html&gt;"
       Body="&lt;p&gt;One &amp;amp; &lt;b&gt;t&lt;/b&gt;wo&lt;/p&gt;&lt;p&gt;Three&lt;/p&gt;" />
  <row Id="2" PostTypeId="2" Body="An answer" />
  <row Id="3" PostTypeId="1" Title="New" Tags="|html|c++|" Body="" />
  <row Id="4" PostTypeId="4" Body="About &lt;div&gt; and more" />
</posts>"""
TAGS = '<tags>\n<row TagName="html" ExcerptPostId="4"/>\n<row TagName="c++"/>\n<row TagName="idle"/>\n</tags>'


def test_read_dump(write_files, get_tags):
    path = write_files({"Posts.xml": POSTS, "Tags.xml": TAGS})
    corpus = read_corpus(path)
    assert (corpus.ids, corpus.titles, corpus.bodies) == (["1", "3"], ["Is a <b> ok?", "New"], ["One & two\nThree", ""])
    assert get_tags(corpus) == [["c++", "html"], ["html", "c++"]]
    assert [topic.description for topic in corpus.graph.topics] == ["About <div> and more", "", ""]
    assert [question.body for question in stream_questions(path / "Posts.xml")] == corpus.bodies
    assert get_tags(read_corpus(write_files({"Posts.xml": POSTS}))) == get_tags(corpus)


def test_characters_that_xml_forbids(write_files):
    title = "a&#x0E;b\x01c&#0;d &#xD83D;&#xDE00; &#60;&#x22;"
    posts = f'<posts><row Id="1" PostTypeId="1" Title="{title}" Tags="|x|"/></posts>'
    assert read_corpus(write_files({"Posts.xml": posts})).titles == ['a b c d 😀 <"']


@pytest.mark.parametrize(
    ("posts", "message"),
    [(POSTS[:-30], "line 7: the XML is damaged"), ('<!DOCTYPE p [<!ENTITY a "b">]><posts/>', "DOCTYPE")],
    ids=["truncated", "doctype"],
)
def test_invalid_dump_is_rejected(write_files, posts, message):
    with pytest.raises(UserError, match=message):
        read_corpus(write_files({"Posts.xml": posts}))
