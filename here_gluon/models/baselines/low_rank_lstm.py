"""The approximate LSTM of `shortlist`, for one sequence of words against many topics."""

from collections.abc import Sequence

import numpy as np

from here_gluon.models.nn.kernels.panels import Array, allocate_aligned, pack_panels
from here_gluon.models.nn.kernels.recurrent import load_loops, pad_gates
from here_gluon.system.threads import get_thread_count

PREVIOUS_STATE_SLOT = 5  # In the `saved` array of `run_lstm`.


def multiply_transposed(x: Array, W: Array) -> Array:
    """Return x Wᵀ on the calling thread. NumPy's BLAS threads would keep spinning, and stall the kernels' threads."""
    from here_gluon.models.nn.kernels.matmul import multiply_matrices

    output = np.empty((len(W), len(x)), np.float32)
    multiply_matrices(W, np.ascontiguousarray(x.T), output, False)
    return np.ascontiguousarray(output.T)


class LowRankLstm:
    """The input logits of word i with topic t are word_logits[i] + topic_logits[t], each (4 size,)."""

    def __init__(self, U: Array, topic_logits: Array, anchor_count: int) -> None:
        self._U = U
        self._size = U.shape[1]
        self._U_panels = pack_panels(pad_gates(U, 4).T)
        self._topic_logits = topic_logits.reshape(len(topic_logits), 4, -1)
        self._anchor_count = anchor_count

    def _run_topics(self, word_logits: Array, topics: Array, panels: tuple[Array, Array], saved: Array) -> Array:
        """Return the last states (topics, size)."""
        word_count = len(word_logits)
        word_rows = np.tile(np.arange(word_count, dtype=np.int32), len(topics))
        topic_rows = np.repeat(topics.astype(np.int32), word_count)
        inputs = word_logits.reshape(word_count, 4, self._size), word_rows, self._topic_logits, topic_rows
        schedule = np.arange(len(topics) + 1, dtype=np.int32) * np.int32(word_count), np.arange(len(topics))
        last_states = np.empty((len(topics), self._size), np.float32)
        load_loops().run_lstm(get_thread_count(), *inputs, *panels, *schedule, last_states, saved)
        return last_states

    def _compute_anchor_states(self, word_logits: Array, seed: int) -> Array:
        """Return the exact h before each word, for a sample of topics: (anchors, words, size)."""
        anchors = np.random.default_rng(seed).integers(len(self._topic_logits), size=self._anchor_count)
        padded_size = self._U_panels.size // (4 * self._size)
        saved = allocate_aligned(len(anchors) * len(word_logits), PREVIOUS_STATE_SLOT + 1, padded_size)
        self._run_topics(word_logits, anchors, (self._U_panels[:0], self._U_panels), saved)
        return saved[:, PREVIOUS_STATE_SLOT, : self._size].reshape(len(anchors), len(word_logits), self._size)

    def fit_subspace(self, sequences: Sequence[Array], rank: int) -> None:
        """Set Q to the `rank` leading principal directions of U (h − h̄), over these sequences of word logits."""
        states = [self._compute_anchor_states(word_logits, seed) for seed, word_logits in enumerate(sequences)]
        deviations = np.concatenate([(h - h.mean(axis=0)).reshape(-1, self._size) for h in states])
        variances, directions = np.linalg.eigh(deviations.T @ deviations)
        scaled = self._U @ (directions * np.sqrt(np.maximum(variances, 0)))
        Q = np.linalg.svd(scaled, full_matrices=False)[0][:, :rank]
        projection = Q.T @ self._U
        self._residual = self._U - Q @ projection
        self._low_rank_panels = pack_panels(projection.T), pack_panels(pad_gates(Q, 4).T)

    def estimate_last_states(self, word_logits: Array) -> Array:
        """Return the approximate last h of every topic: (topics, size)."""
        mean_states = self._compute_anchor_states(word_logits, 0).mean(axis=0)
        corrected = word_logits + multiply_transposed(mean_states, self._residual)
        return self._run_topics(
            corrected, np.arange(len(self._topic_logits)), self._low_rank_panels, allocate_aligned(0, 0, 0)
        )
