"""The CPU loops of `dazer_ranking`."""

from typing import Any

import numpy as np
from numba import prange

from here_gluon.models.baselines.pooling_numba import select_top_k
from here_gluon.models.nn.kernels.matmul import multiply_matrices
from here_gluon.models.nn.kernels.panels import WIDTH, Array
from here_gluon.models.nn.kernels.simd import (
    compile_parallel,
    compile_serial,
    fill_vector,
    load_vector,
    store_vector,
    sum_elements,
)


@compile_serial
def build_linear_form(e: Array, constant: Array, word: Array, topic: Array, product: Array, b: Array) -> Array:
    """Return K (filters · words, k + 1), with y_i = K_i [c; 1]. The coefficients are (width, filters, k)."""
    width, filter_count, k = product.shape
    K = np.empty((filter_count * len(e), k + 1), np.float32)
    for f in range(filter_count):
        for i in range(len(e)):
            first_word = i - (width - 1) // 2
            offset = fill_vector(0.0)
            for j in range(0, k, WIDTH):
                slope = fill_vector(0.0)
                for tap in range(max(0, -first_word), min(width, len(e) - first_word)):
                    e_j = load_vector(e, (first_word + tap, j))
                    slope = slope + load_vector(topic, (tap, f, j)) + load_vector(product, (tap, f, j)) * e_j
                    offset = offset + load_vector(constant, (tap, f, j)) + load_vector(word, (tap, f, j)) * e_j
                store_vector(K, (f * len(e) + i, j), slope)
            K[f * len(e) + i, k] = sum_elements(offset) + b[f]
    return K


@compile_serial
def _pool_panels(thread: int, thread_count: int, K: Array, c_panels: Array, G: Array, p: Array) -> None:
    topic_count, filter_count, count = p.shape
    offsets = np.empty(filter_count + 1, np.int32)
    for f in range(len(offsets)):
        offsets[f] = f * len(K) // filter_count
    y = np.empty((len(K), WIDTH), np.float32)
    pooled = np.empty((filter_count, count, WIDTH), np.float32)
    for panel in range(thread, len(c_panels), thread_count):
        multiply_matrices(K, c_panels[panel], y, False)
        select_top_k(pooled, y, offsets)
        for t in range(panel * WIDTH, min((panel + 1) * WIDTH, topic_count)):
            for f in range(filter_count):
                for rank in range(count):
                    p[t, f, rank] = G[t, f] * pooled[f, rank, t - panel * WIDTH]


@compile_parallel
def pool_topics(thread_count: int, *arguments: Any) -> None:
    """Write p (topics, filters, pooled), given K, the panels of [c; 1]ᵀ, and G (topics, filters)."""
    for thread in prange(thread_count):
        _pool_panels(np.int64(thread), thread_count, *arguments)
