"""HERE's settings. The defaults are those of section 4.3."""

from typing import Literal

from pydantic import Field, PositiveInt

from here_gluon.settings import ModelSettings


class HereSettings(ModelSettings):
    c: PositiveInt = 256  # Hidden size of Eq. 1.
    v: PositiveInt = 256  # Of Eq. 11.
    u: PositiveInt = 256  # Of Eq. 13.
    widths: tuple[PositiveInt, ...] = Field((2, 3, 4), min_length=1)  # o_j of Eq. 6.
    layers: PositiveInt = 1  # L.
    description_gate: Literal["name", "description"] = "name"  # What G_d reads. Eq. 2 prints the name.

    # False gives Table 3's rows: w/o des, w/o HN, w/o dag, w/o short-cut.
    descriptions: bool = True
    highway: bool = True
    dag: bool = True
    shortcut: bool = True
