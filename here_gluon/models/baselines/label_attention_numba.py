"""The CPU loops of `label_attention`. They never store the (questions, topics, size) hidden layer."""

import math
from typing import Any

import numpy as np
from numba import prange

from here_gluon.models.nn.kernels.matmul import multiply_matrices, multiply_packed
from here_gluon.models.nn.kernels.panels import WIDTH, Array
from here_gluon.models.nn.kernels.simd import (
    compile_helper,
    compile_parallel,
    compile_serial,
    compute_tanh,
    fill_vector,
    is_greater,
    load_vector,
    select_max,
    store_vector,
    sum_elements,
)

TILE_SIZE = 3 * WIDTH  # Topics. Their output vectors, the gradient of those and the hidden layer stay in the L2 cache.
WORD_CHUNK_SIZE = 96


@compile_helper
def _apply_softmax(a: Array, start: int, end: int) -> None:
    """Replace each column of a[start:end] with its softmax."""
    for t in range(0, TILE_SIZE, WIDTH):
        maximum = fill_vector(-np.inf)
        for i in range(start, end):
            maximum = select_max(load_vector(a, (i, t)), maximum)
        total = fill_vector(0.0)
        for i in range(start, end):
            y = compute_tanh(0.5 * (load_vector(a, (i, t)) - maximum))
            exponential = (1.0 + y) / (1.0 - y)
            store_vector(a, (i, t), exponential)
            total = total + exponential
        for i in range(start, end):
            store_vector(a, (i, t), load_vector(a, (i, t)) / total)


@compile_helper
def _activate_and_score(hidden: Array, t: int, v: Array, topic: int, is_tanh: bool) -> float:
    """Apply f to hidden[t] in place, and return its inner product with v[topic]."""
    s = fill_vector(0.0)
    for j in range(0, v.shape[1], WIDTH):
        x = load_vector(hidden, (t, j))
        y = compute_tanh(x) if is_tanh else select_max(x, 0.0)
        store_vector(hidden, (t, j), y)
        s = s + y * load_vector(v, (topic, j))
    return sum_elements(s)


@compile_helper
def _backpropagate_score(hidden: Array, t: int, v: Array, topic: int, is_tanh: bool, ds: float, dv: Array) -> None:
    """Add to dv[topic], and replace hidden[t] with the gradient of f's input."""
    for j in range(0, v.shape[1], WIDTH):
        y = load_vector(hidden, (t, j))
        store_vector(dv, (topic, j), load_vector(dv, (topic, j)) + ds * y)
        slope = 1.0 - y * y if is_tanh else is_greater(y, 0.0)
        store_vector(hidden, (t, j), ds * load_vector(v, (topic, j)) * slope)


@compile_helper
def _backpropagate_softmax(a: Array, start: int, end: int, da: Array, topic_count: int) -> None:
    """Replace a[start:end] (words, topics) with the gradient of its logits, given da (topics, words)."""
    for t in range(topic_count):
        mean = np.float32(0)
        for i in range(end - start):
            mean += a[start + i, t] * da[t, i]
        for i in range(end - start):
            a[start + i, t] *= da[t, i] - mean


@compile_serial
def _score_tiles(
    thread: int,
    thread_count: int,
    is_tanh: bool,
    queries: Array,
    query_panels: Array,
    keys: Array,
    values: Array,
    value_panels: Array,
    offsets: Array,
    v: Array,
    b: float,
    s: Array,
    targets: Array,
    mask: Array,
    query_gradient: Array,
    key_gradients: Array,
    value_gradients: Array,
    v_gradient: Array,
) -> None:
    topic_count, size = v.shape
    a = np.zeros((len(keys), TILE_SIZE), np.float32)
    da = np.empty((TILE_SIZE, len(keys) + WIDTH), np.float32)
    hidden = np.zeros((TILE_SIZE, size + WIDTH), np.float32)  # The padding spreads its rows over the cache sets.
    for first in range(thread * TILE_SIZE, topic_count, thread_count * TILE_SIZE):
        count = min(TILE_SIZE, topic_count - first)
        tile = hidden[:count, :size]
        for word in range(0, len(keys), WORD_CHUNK_SIZE):
            panels = query_panels[first // WIDTH : (first + TILE_SIZE) // WIDTH]
            multiply_packed(keys[word : word + WORD_CHUNK_SIZE], panels, a[word : word + WORD_CHUNK_SIZE], False)
        first_panel = 0
        for question in range(len(s)):
            start, end = offsets[question], offsets[question + 1]
            _apply_softmax(a, start, end)
            multiply_matrices(a[start:end, :count].T, values[start:end], tile, False)
            for t in range(count):
                topic = first + t
                s[question, topic] = _activate_and_score(hidden, t, v, topic, is_tanh) + b
                if len(targets):
                    ds = targets[question, topic]
                    if len(mask):
                        ds = np.float32(1 / (1 + math.exp(-s[question, topic])) - ds) * mask[question, topic]
                    _backpropagate_score(hidden, t, v, topic, is_tanh, ds, v_gradient)
            if len(targets):
                multiply_matrices(a[start:end, :count], tile, value_gradients[thread, start:end], True)
                last_panel = first_panel + (end - start + WIDTH - 1) // WIDTH
                multiply_packed(tile, value_panels[first_panel:last_panel], da[:count], False)
                first_panel = last_panel
                _backpropagate_softmax(a, start, end, da, count)
        for word in range(0, len(keys) if len(targets) else 0, WORD_CHUNK_SIZE):
            words = slice(word, word + WORD_CHUNK_SIZE)
            multiply_matrices(a[words, :count], queries[first : first + count], key_gradients[thread, words], True)
            if len(query_gradient):
                multiply_matrices(a[words, :count].T, keys[words], query_gradient[first : first + count], True)


@compile_parallel
def score_topics(thread_count: int, *arguments: Any) -> None:
    """Write s[q, t] = f(Σ_i softmax_i(keys_i · queries_t) values_i) · v_t + b. Arguments as for `_score_tiles`.

    targets: empty for scores alone. With an empty `mask`, the gradient of s; otherwise the labels of a masked
        cross-entropy. The gradients are added to their arrays, and those of words have a copy for each thread.
    offsets: question q has the words offsets[q] … offsets[q + 1] − 1, at least one.
    query_panels, value_panels: queriesᵀ, and each question's valuesᵀ in turn, from `pack_panels`.
    """
    for thread in prange(thread_count):
        _score_tiles(np.int64(thread), thread_count, *arguments)
