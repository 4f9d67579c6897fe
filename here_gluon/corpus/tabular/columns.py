"""The fields of each table, their accepted column names, and the matching of a header to them."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from here_gluon.corpus.graph import normalize_name, quote_text
from here_gluon.corpus.limits import MAX_COLUMNS, validate_count
from here_gluon.corpus.tabular.cells import Cell, parse_indicator, parse_text
from here_gluon.errors import UserError

MAX_COLUMN_NAME_LENGTH = 100
SERIES_SUFFIX_CHARACTERS = ".0123456789"
# A remark after a column's name: "Tags (comma-separated)", or a second line.
ANNOTATION = re.compile(r"[(（\[\n].*", re.DOTALL)


@dataclass(frozen=True)
class Schema:
    """The fields of a table.

    fields: each field's column names, in lower case and without spaces. Names before a "/" have priority.
    required: groups of fields. A table needs at least one field of each group.
    lists: the fields that may span a series of columns, such as tag1, tag2.
    indicator_field: the field that 0/1 columns supply if no column is named after it.
    """

    name: str
    fields: dict[str, str]
    required: tuple[tuple[str, ...], ...]
    lists: tuple[str, ...] = ()
    indicator_field: str | None = None

    def __str__(self) -> str:
        return " and ".join(repr(group[0]) for group in self.required)

    @cached_property
    def name_tiers(self) -> dict[str, list[frozenset[str]]]:
        """Each field's column names, grouped by descending priority."""
        return {field: [frozenset(tier.split()) for tier in names.split("/")] for field, names in self.fields.items()}


_TEXT_FIELDS = {
    "id": "id / questionid qid postid documentid 问题id / 编号",
    "title": "title / questiontitle 标题 问题标题 / question questiontext 问题 / text 文本 题目 / commenttext sentence",
    "body": "body / questionbody 正文 / content description details 内容 描述 问题描述 详情 / text question 问题 "
    "/ abstract",
}
INPUT = Schema("questions", _TEXT_FIELDS, (("title",),))
QUESTIONS = Schema(
    "questions",
    {
        **_TEXT_FIELDS,
        "topics": "topics / topicids tagids labelids 话题id / tags labels 话题 标签 / topic tag label topicid "
        "/ topicnames tagnames labelnames 主题 / categories category 分类 类别 "
        "/ subjecturis cats accept choices / subjects keywords tagid labelid tagname",
        "split": "split / partition subset set 划分 数据集",
    },
    (("title",), ("topics",)),
    lists=("topics",),
    indicator_field="topics",
)
_PARENTS = "parents / parentids parentid / parent broader 父话题 父级 上级话题 父话题id / parentnames parentname"
_CHILD = "child / childid / childname narrower 子话题 子话题id"
_PATH = "path / fullpath hierarchy 路径 层级"
TOPICS = Schema(
    "topics",
    {
        "id": "id / topicid tagid labelid 话题id / 编号 / uri",
        "name": "name / topicname tagname labelname 名称 名字 话题名 话题名称 / topic tag label 话题 标签 / title 标题 "
        "/ preflabel",
        "description": "description / desc definition excerpt 描述 简介 说明 话题描述",
        "parents": _PARENTS,
        "unseen": "unseen / isunseen 未见",
        "path": _PATH,
        "child": _CHILD,
        "synonyms": "synonyms / synonym aliases alias altlabels altlabel 同义词 别名",
    },
    (("name", "path", "child"),),
    lists=("parents", "synonyms"),
)
HIERARCHY = Schema(
    "hierarchy",
    {"child": f"{_CHILD} / id / name topic tag 话题", "parent": _PARENTS, "path": _PATH},
    (("child", "path"), ("parent", "path")),
)


def normalize_column_name(name: str) -> str:
    """Return the form in which schemas list column names."""
    return re.sub(r"[\s_*:-]", "", normalize_name(name))


def is_list_column(name: str) -> bool:
    """Return whether `name` is a column of topics, parents or synonyms."""
    key = normalize_column_name(name[:MAX_COLUMN_NAME_LENGTH])
    schemas = (QUESTIONS, TOPICS)
    return any(key in tier for schema in schemas for field in schema.lists for tier in schema.name_tiers[field])


class ColumnMapping:
    """Maps a schema's fields to the columns of a header. Each of `indicator_names` is a 0/1 column for one topic."""

    def __init__(self, schema: Schema, header: Sequence[str], indicator_names: Collection[str] = ()) -> None:
        self.schema = schema
        self.header = list(header)
        self.indices: dict[str, list[int]] = {}
        self.indicator_indices = [index for index, name in enumerate(header) if name in indicator_names]
        self._unmatched = {
            index: normalize_column_name(name)
            for index, name in enumerate(header)
            if 0 < len(name) < MAX_COLUMN_NAME_LENGTH and name not in indicator_names
        }
        for field in schema.fields:
            self._match_field(field, self._unmatched)
        if self.indicator_indices and schema.indicator_field:
            self.indices[schema.indicator_field] = self.indicator_indices
        for field in self.missing_fields:
            keys = {index: normalize_column_name(ANNOTATION.sub("", header[index])) for index in self._unmatched}
            self._match_field(field, keys)
        self.unused_indices = [index for index, key in self._unmatched.items() if key]
        # Index -1 selects the None that `select_cells` appends for absent fields.
        self._first_indices = [self.indices.get(field, [-1])[0] for field in schema.fields]
        self._series = [
            (position, self.indices[field])
            for position, field in enumerate(schema.fields)
            if len(self.indices.get(field, ())) > 1 or (field == schema.indicator_field and self.indicator_indices)
        ]

    def _match_field(self, field: str, keys: dict[int, str]) -> None:
        suffix_characters = SERIES_SUFFIX_CHARACTERS if field in self.schema.lists else ""
        for tier in self.schema.name_tiers[field]:
            if indices := [index for index, key in keys.items() if key.rstrip(suffix_characters) in tier]:
                self.indices[field] = indices
                for index in indices:
                    del self._unmatched[index]
                return

    @property
    def missing_fields(self) -> list[str]:
        """The first field of each required group that has no column."""
        return [group[0] for group in self.schema.required if self.indices.keys().isdisjoint(group)]

    @property
    def score(self) -> int:
        """The number of matched fields, or 0 if a required field is missing."""
        return 0 if self.missing_fields else len(self.indices)

    @property
    def min_row_length(self) -> int:
        """The number of cells that includes every required field."""
        return 1 + max(self.indices.get(field, [0])[0] for group in self.schema.required for field in group)

    def validate_header(self) -> None:
        """Raise UserError if there are too many columns, or if two share a field without forming a series."""
        validate_count(len(self.header), MAX_COLUMNS, "columns")
        for field, indices in self.indices.items():
            names = [self.header[index].strip() for index in indices]
            stems = {normalize_name(name).rstrip(" _" + SERIES_SUFFIX_CHARACTERS) for name in names}
            is_series = field in self.schema.lists and (len(stems) == 1 or indices == self.indicator_indices)
            if len(names) > 1 and not is_series:
                raise UserError(
                    f"the columns {' and '.join(map(quote_text, names))} could each be {field!r}. Rename one."
                )

    def select_cells(self, row: list[Cell]) -> list[Cell]:
        """Return the cells of a full-width row in the schema's order. A series becomes one line for each column."""
        row = [*row, None]
        cells = [row[index] for index in self._first_indices]
        for position, indices in self._series:
            if indices is self.indicator_indices:
                cells[position] = [self.header[index] for index in indices if self._is_indicator_set(row, index)]
            else:
                cells[position] = "\n".join(parse_text(row[index]) for index in indices)
        return cells

    def _is_indicator_set(self, row: list[Cell], index: int) -> bool:
        is_set = parse_indicator(row[index])
        if is_set is None:
            raise UserError(
                f"expected 0 or 1 in the indicator column {quote_text(self.header[index])}, not "
                f"{quote_text(str(row[index]))}. If the column is not a topic, remove it."
            )
        return is_set
