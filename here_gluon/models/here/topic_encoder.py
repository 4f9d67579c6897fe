"""Eqs. 1 to 5 in order, with the switches of Table 3."""

from typing import NamedTuple

from here_gluon.models.here.dag_batch import TopicBatch
from here_gluon.models.here.fusion import DescriptionAttention, Highway, NameMean
from here_gluon.models.here.propagation import ParentFusion, Propagation, ShortCut
from here_gluon.models.here.settings import HereSettings
from here_gluon.models.nn.layers import Block
from here_gluon.models.nn.primitives import gather
from here_gluon.runtime import Ops, Tensor


class EncodedTopics(NamedTuple):
    """The topic vectors of a batch, and the attention that formed them."""

    t_prime: Tensor  # (N, k)
    alpha: Tensor | None  # (words of level 0's descriptions, 1), Eq. 1
    gates: list[Tensor]  # (E, k) for each propagation, Eq. 4


class TopicEncoder(Block):
    """Eqs. 1 to 5.

    e (words, k), a batch of N topics -> t_prime (N, k), alpha, gates
    """

    def __init__(self, k: int, settings: HereSettings) -> None:
        super().__init__()
        self.settings = settings
        self.name_mean = NameMean()
        if settings.descriptions:
            self.description = DescriptionAttention(k, settings.c)
        if settings.descriptions and settings.highway:
            self.highway = Highway(k, settings.description_gate)
        self.parent_fusion = ParentFusion()
        self.propagations = self.create_block_list(
            Propagation(k) for _ in range(settings.layers if settings.dag else 0)
        )
        self.shortcut = ShortCut()

    def hybrid_forward(self, F: Ops, e: Tensor, batch: TopicBatch) -> EncodedTopics:
        t = t_n = self.name_mean(e, batch.names)
        alpha = None
        if self.settings.descriptions:
            t_d, alpha = self.description(t_n, e, batch.descriptions)  # Eq. 1
            t = self.highway(t_n, t_d) if self.settings.highway else t_n + t_d  # Eq. 2

        t_l = t
        gates = []
        for propagation, edges in zip(self.propagations, batch.levels, strict=True):
            t_j = gather(F, t_l, edges.incoming.members)
            h_j = self.parent_fusion(gather(F, t_l, edges.targets), t_j)  # Eq. 3
            t_l, a_j = propagation(h_j, t_j, edges.incoming)  # Eq. 4
            gates.append(a_j)
        if self.settings.dag and self.settings.shortcut:
            t_l = self.shortcut(gather(F, t, batch.target_rows), t_l)  # Eq. 5
        return EncodedTopics(t_l, alpha, gates)
