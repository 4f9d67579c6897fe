"""Top-k search of an inverted index, and ridge regression on the retrieved rows."""

import numpy as np

from here_gluon.models.plus.kernels.primitives import (
    EMPTY_SLOT,
    CsrArrays,
    compile_kernel,
    create_hash_table,
    find_slot,
    select_largest,
)


@compile_kernel
def search_postings(queries: CsrArrays, postings: CsrArrays, mask: np.ndarray, count: int, budget: int) -> CsrArrays:
    """Return each query's `count` best documents within `mask`, and their partial inner products.

    Terms are read in the order given. After the first, a term is skipped if it would exceed `budget` postings.
    """
    offsets, terms, weights = queries
    posting_offsets, posting_documents, posting_values = postings
    out_offsets = np.zeros(len(offsets), np.int64)
    out_documents = np.empty((len(offsets) - 1) * count, np.int32)
    out_scores = np.empty(len(out_documents), np.float32)
    sums = np.zeros(len(mask), np.float32)
    visited = np.empty(len(mask) + 1, np.uint32)
    scores = np.empty(len(mask), np.float32)
    size = 0
    for row in range(len(offsets) - 1):
        posting_count = 0
        visited_count = 0
        for i in range(offsets[row], offsets[row + 1]):
            start = posting_offsets[terms[i]]
            documents = posting_documents[start : posting_offsets[terms[i] + 1]]
            if posting_count > 0 and posting_count + len(documents) > budget:
                continue
            posting_count += len(documents)
            values = posting_values[start : start + len(documents)]
            weight = weights[i]
            for j in range(len(documents)):
                document = np.uint32(documents[j])
                visited[np.uint32(visited_count)] = document
                visited_count += sums[document] == 0
                sums[document] += max(weight * values[j], np.float32(1e-20))  # Zero means not visited.
        for j in range(visited_count):
            scores[j] = sums[visited[j]] * mask[visited[j]]
            sums[visited[j]] = 0
        for j in select_largest(scores[:visited_count], count):
            if scores[j] > 0:
                out_documents[size] = visited[j]
                out_scores[size] = scores[j]
                size += 1
        out_offsets[row + 1] = size
    return out_offsets, out_documents[:size], out_scores[:size]


@compile_kernel
def renumber_columns(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct columns in order of first occurrence, and each input's index among them."""
    keys = create_hash_table(min(2 * len(columns), 2**22))
    slot_indices = np.empty(len(keys), np.uint32)
    indices = np.empty(len(columns), np.uint32)
    distinct = np.empty(len(columns), np.int32)
    size = 0
    for i in range(len(columns)):
        slot = find_slot(keys, columns[i])
        if keys[slot] == EMPTY_SLOT:
            keys[slot] = columns[i]
            slot_indices[slot] = size
            distinct[size] = columns[i]
            size += 1
        indices[i] = slot_indices[slot]
    return distinct[:size], indices


@compile_kernel
def solve_local_ridge(neighbors: CsrArrays, documents: CsrArrays, ridges: np.ndarray, sweep_count: int) -> np.ndarray:
    """Return (ridges, neighbors): α of (X Xᵀ + λ I) α = X q for each query q, by Gauss-Seidel sweeps.

    X holds the query's neighbors, which are unit rows of `documents`, and the values of `neighbors` are X q.
    """
    offsets, rows, similarities = neighbors
    document_offsets, document_columns, document_values = documents
    out = np.zeros((len(ridges), len(rows)), np.float32)
    for query in range(len(offsets) - 1):
        first = offsets[query]
        starts = np.zeros(offsets[query + 1] - first + 1, np.int64)
        for i in range(len(starts) - 1):
            starts[i + 1] = starts[i] + document_offsets[rows[first + i] + 1] - document_offsets[rows[first + i]]
        columns = np.empty(starts[-1], np.int32)
        for i in range(len(starts) - 1):
            source = document_columns[document_offsets[rows[first + i]] :]
            target = columns[starts[i] : starts[i + 1]]
            for j in range(len(target)):
                target[j] = source[j]
        distinct, local_columns = renumber_columns(columns)
        for ridge_index in range(len(ridges)):
            ridge = ridges[ridge_index]
            alpha = out[ridge_index, first:]
            reconstruction = np.zeros(len(distinct), np.float32)  # Xᵀ α
            for _ in range(sweep_count):
                for i in range(len(starts) - 1):
                    terms = local_columns[starts[i] : starts[i + 1]]
                    values = document_values[document_offsets[rows[first + i]] :]
                    product = np.float32(0)
                    for j in range(len(terms)):
                        product += reconstruction[terms[j]] * values[j]
                    step = np.float32((similarities[first + i] - product - ridge * alpha[i]) / (1 + ridge))
                    alpha[i] += step
                    for j in range(len(terms)):
                        reconstruction[terms[j]] += step * values[j]
    return out
