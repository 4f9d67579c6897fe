"""The CPU loops of the LSTM and the GRU in `nn.recurrent`, with their gradients.

Sequence s has the tokens offsets[s] … offsets[s + 1] − 1. `order` lists the sequences by descending length, and a
thread advances BLOCK_SIZE of them together, so no padding is computed. Scratch rows are padded to full vectors.
"""

from typing import Any

import numpy as np
from numba import prange

from here_gluon.models.nn.kernels.matmul import multiply_matrices, multiply_packed
from here_gluon.models.nn.kernels.panels import WIDTH, Array
from here_gluon.models.nn.kernels.simd import (
    Vector,
    compile_helper,
    compile_parallel,
    compile_serial,
    compute_sigmoid,
    compute_tanh,
    load_vector,
    store_vector,
)

BLOCK_SIZE = 24
DEPTH_CHUNK_SIZE = 96  # Tokens whose operands of a weight gradient stay in the L2 cache together.


@compile_helper
def _count_active(offsets: Array, sequences: Array, step: int) -> int:
    """Return how many of `sequences`, which are sorted by descending length, are longer than `step`."""
    count = 0
    while count < len(sequences) and offsets[sequences[count] + 1] - offsets[sequences[count]] > step:
        count += 1
    return count


@compile_helper
def _allocate_block(width: int) -> Array:
    return np.zeros((BLOCK_SIZE, width), np.float32)


@compile_helper
def _sum_logit(x: Array, x_row: int, y: Array, y_row: int, Uh: Array, n: int, gate: int, j: int) -> Vector:
    recurrent = load_vector(Uh, (n, gate * (Uh.shape[1] // 4) + j))
    return load_vector(x, (x_row, gate, j)) + load_vector(y, (y_row, gate, j)) + recurrent


@compile_helper
def _advance_lstm(
    x: Array, x_row: int, y: Array, y_row: int, Uh: Array, n: int, h: Array, m: Array, saved: Array, token: int
) -> None:
    """Update h[n] and m[n] from the logits x[x_row] + y[y_row] + Uh[n]. If token ≥ 0, fill saved[token]."""
    for j in range(0, h.shape[1], WIDTH):
        i = compute_sigmoid(_sum_logit(x, x_row, y, y_row, Uh, n, 0, j))
        f = compute_sigmoid(_sum_logit(x, x_row, y, y_row, Uh, n, 1, j))
        g = compute_tanh(_sum_logit(x, x_row, y, y_row, Uh, n, 2, j))
        o = compute_sigmoid(_sum_logit(x, x_row, y, y_row, Uh, n, 3, j))
        previous_m = load_vector(m, (n, j))
        if token >= 0:
            for slot, vector in enumerate((i, f, g, o, previous_m, load_vector(h, (n, j)))):
                store_vector(saved, (token, slot, j), vector)
        next_m = f * previous_m + i * g
        store_vector(m, (n, j), next_m)
        store_vector(h, (n, j), o * compute_tanh(next_m))


@compile_serial
def _run_lstm(
    thread: int,
    thread_count: int,
    x: Array,
    x_rows: Array,
    y: Array,
    y_rows: Array,
    projection_panels: Array,
    U_panels: Array,
    offsets: Array,
    order: Array,
    output: Array,
    saved: Array,
) -> None:
    size = output.shape[1]
    padded_size = len(U_panels) // 4 * WIDTH
    for start in range(thread * BLOCK_SIZE, len(order), thread_count * BLOCK_SIZE):
        sequences = order[start : start + BLOCK_SIZE]
        h = _allocate_block(padded_size)
        m = _allocate_block(padded_size)
        Uh = _allocate_block(4 * padded_size)
        projected = _allocate_block(len(projection_panels) * WIDTH)
        for step in range(offsets[sequences[0] + 1] - offsets[sequences[0]]):
            active_count = _count_active(offsets, sequences, step)
            if step:
                multiply_packed(h[:active_count, :size], projection_panels, projected[:active_count], False)
                source = projected if len(projection_panels) else h
                multiply_packed(source[:active_count, : U_panels.shape[1]], U_panels, Uh[:active_count], False)
            for n in range(active_count):
                token = offsets[sequences[n]] + step
                _advance_lstm(x, x_rows[token], y, y_rows[token], Uh, n, h, m, saved, token if len(saved) else -1)
        for n, sequence in enumerate(sequences):
            for j in range(0, size, WIDTH):
                store_vector(output, (sequence, j), load_vector(h, (n, j)))


@compile_serial
def _backpropagate_lstm(
    thread: int, thread_count: int, output_gradient: Array, U_panels: Array, offsets: Array, order: Array, saved: Array
) -> None:
    padded_size = saved.shape[2]
    for start in range(thread * BLOCK_SIZE, len(order), thread_count * BLOCK_SIZE):
        sequences = order[start : start + BLOCK_SIZE]
        dh = _allocate_block(padded_size)
        dm = _allocate_block(padded_size)
        d = _allocate_block(4 * padded_size + WIDTH)
        for n, sequence in enumerate(sequences):
            for j in range(0, padded_size, WIDTH):
                store_vector(dh, (n, j), load_vector(output_gradient, (sequence, j)))
        for step in range(offsets[sequences[0] + 1] - offsets[sequences[0]] - 1, -1, -1):
            active_count = _count_active(offsets, sequences, step)
            for n in range(active_count):
                token = offsets[sequences[n]] + step
                for j in range(0, padded_size, WIDTH):
                    i = load_vector(saved, (token, 0, j))
                    f = load_vector(saved, (token, 1, j))
                    g = load_vector(saved, (token, 2, j))
                    o = load_vector(saved, (token, 3, j))
                    previous_m = load_vector(saved, (token, 4, j))
                    tanh_m = compute_tanh(f * previous_m + i * g)
                    dh_j = load_vector(dh, (n, j))
                    dm_j = load_vector(dm, (n, j)) + dh_j * o * (1.0 - tanh_m * tanh_m)
                    store_vector(dm, (n, j), dm_j * f)
                    logit_gradients = (
                        dm_j * g * i * (1.0 - i),
                        dm_j * previous_m * f * (1.0 - f),
                        dm_j * i * (1.0 - g * g),
                        dh_j * tanh_m * o * (1.0 - o),
                    )
                    for gate, gradient in enumerate(logit_gradients):
                        store_vector(d, (n, gate * padded_size + j), gradient)
                        store_vector(saved, (token, gate, j), gradient)
            if step:
                multiply_packed(d[:active_count, : 4 * padded_size], U_panels, dh[:active_count], False)


@compile_serial
def _run_gru(
    thread: int,
    thread_count: int,
    x: Array,
    x_rows: Array,
    U_panels: Array,
    offsets: Array,
    order: Array,
    is_reversed: bool,
    output: Array,
    saved: Array,
) -> None:
    size = output.shape[1]
    padded_size = len(U_panels) // 3 * WIDTH
    for start in range(thread * BLOCK_SIZE, len(order), thread_count * BLOCK_SIZE):
        sequences = order[start : start + BLOCK_SIZE]
        h = _allocate_block(padded_size)
        Uh = _allocate_block(3 * padded_size)
        for step in range(offsets[sequences[0] + 1] - offsets[sequences[0]]):
            active_count = _count_active(offsets, sequences, step)
            if step:
                multiply_packed(h[:active_count, :size], U_panels, Uh[:active_count], False)
            for n in range(active_count):
                token = offsets[sequences[n] + 1] - 1 - step if is_reversed else offsets[sequences[n]] + step
                row = x_rows[token]
                for j in range(0, size, WIDTH):
                    r = compute_sigmoid(load_vector(x, (row, 0, j)) + load_vector(Uh, (n, j)))
                    z = compute_sigmoid(load_vector(x, (row, 1, j)) + load_vector(Uh, (n, padded_size + j)))
                    U_h = load_vector(Uh, (n, 2 * padded_size + j))
                    h_tilde = compute_tanh(load_vector(x, (row, 2, j)) + r * U_h)
                    previous_h = load_vector(h, (n, j))
                    next_h = previous_h + z * (h_tilde - previous_h)
                    store_vector(h, (n, j), next_h)
                    store_vector(output, (token, j), next_h)
                    if len(saved):
                        for slot, vector in enumerate((r, z, U_h, h_tilde, previous_h)):
                            store_vector(saved, (token, slot, j), vector)


@compile_serial
def _backpropagate_gru(
    thread: int,
    thread_count: int,
    output_gradient: Array,
    U_panels: Array,
    offsets: Array,
    order: Array,
    is_reversed: bool,
    saved: Array,
) -> None:
    padded_size = saved.shape[2]
    for start in range(thread * BLOCK_SIZE, len(order), thread_count * BLOCK_SIZE):
        sequences = order[start : start + BLOCK_SIZE]
        dh = _allocate_block(padded_size)
        d = _allocate_block(3 * padded_size)
        for step in range(offsets[sequences[0] + 1] - offsets[sequences[0]] - 1, -1, -1):
            active_count = _count_active(offsets, sequences, step)
            for n in range(active_count):
                token = offsets[sequences[n] + 1] - 1 - step if is_reversed else offsets[sequences[n]] + step
                for j in range(0, padded_size, WIDTH):
                    r = load_vector(saved, (token, 0, j))
                    z = load_vector(saved, (token, 1, j))
                    h_tilde = load_vector(saved, (token, 3, j))
                    dh_j = load_vector(dh, (n, j)) + load_vector(output_gradient, (token, j))
                    store_vector(dh, (n, j), dh_j * (1.0 - z))
                    d_tilde = dh_j * z * (1.0 - h_tilde * h_tilde)
                    store_vector(saved, (token, 3, j), d_tilde)
                    recurrent_gradients = (
                        d_tilde * load_vector(saved, (token, 2, j)) * r * (1.0 - r),
                        dh_j * (h_tilde - load_vector(saved, (token, 4, j))) * z * (1.0 - z),
                        d_tilde * r,
                    )
                    for gate, gradient in enumerate(recurrent_gradients):
                        store_vector(d, (n, gate * padded_size + j), gradient)
                        store_vector(saved, (token, gate, j), gradient)
            if step:
                multiply_packed(d[:active_count], U_panels, dh[:active_count], True)


@compile_serial
def _add_weight_gradient(thread: int, thread_count: int, saved: Array, U_gradients: Array) -> None:
    token_count, slot_count, padded_size = saved.shape
    gate_count, size = U_gradients.shape[1:3]
    # The operands are copied to padded rows: a stride that is a multiple of 1 KiB maps all rows to a few cache sets.
    h = np.empty((DEPTH_CHUNK_SIZE, padded_size + WIDTH), np.float32)
    d = np.empty((DEPTH_CHUNK_SIZE, padded_size + WIDTH), np.float32)
    for start in range(thread * DEPTH_CHUNK_SIZE, token_count, thread_count * DEPTH_CHUNK_SIZE):
        depth = min(DEPTH_CHUNK_SIZE, token_count - start)
        for gate in range(-1, gate_count):
            target = d if gate >= 0 else h
            for n in range(depth):
                for j in range(0, size, WIDTH):
                    store_vector(target, (n, j), load_vector(saved, (start + n, gate % slot_count, j)))
            if gate >= 0:
                multiply_matrices(d[:depth, :size].T, h[:depth], U_gradients[thread, gate], True)


@compile_parallel
def run_lstm(thread_count: int, *arguments: Any) -> None:
    """Write each sequence's last h to output (sequences, size). Arguments as for `_run_lstm`.

    x, y: (rows, 4, size). Token t has the input logits x[x_rows[t]] + y[y_rows[t]].
    U_panels: Uᵀ with each gate padded, from `pack_panels`.
    projection_panels: empty, or a matrix that multiplies h first, where U is a product of two.
    saved: (tokens, 6, padded size), or empty in inference: the gates, the previous m and the previous h.
    """
    for thread in prange(thread_count):
        _run_lstm(np.int64(thread), thread_count, *arguments)


@compile_parallel
def backpropagate_lstm(thread_count: int, *arguments: Any) -> None:
    """Replace the gates in `saved` with their logits' gradients. U_panels holds U."""
    for thread in prange(thread_count):
        _backpropagate_lstm(np.int64(thread), thread_count, *arguments)


@compile_parallel
def run_gru(thread_count: int, *arguments: Any) -> None:
    """Write each token's h to output (tokens, size). `saved` has 5 slots: r, z, U_h h, h̃ and the previous h."""
    for thread in prange(thread_count):
        _run_gru(np.int64(thread), thread_count, *arguments)


@compile_parallel
def backpropagate_gru(thread_count: int, *arguments: Any) -> None:
    """Replace slots 0 to 2 of `saved` with the gradient of U h, and slot 3 with that of h̃'s logit."""
    for thread in prange(thread_count):
        _backpropagate_gru(np.int64(thread), thread_count, *arguments)


@compile_parallel
def add_weight_gradient(thread_count: int, *arguments: Any) -> None:
    """After backpropagation, add to each thread's copy in U_gradients (threads, gates, size, padded size)."""
    for thread in prange(thread_count):
        _add_weight_gradient(np.int64(thread), thread_count, *arguments)


@compile_serial
def add_input_gradient(saved: Array, slots: Array, rows: Array, gradient: Array) -> None:
    """After backpropagation, add saved[t, slots] to gradient[rows[t]] (gates, size) for each token t."""
    for token in range(len(saved)):
        for gate, slot in enumerate(slots):
            for j in range(0, gradient.shape[2], WIDTH):
                index = (rows[token], gate, j)
                store_vector(gradient, index, load_vector(gradient, index) + load_vector(saved, (token, slot, j)))
