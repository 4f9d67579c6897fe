"""Features that compare a question with a topic's name, synonyms and description."""

from __future__ import annotations

import numpy as np

from here_gluon.models.plus.features.context import PairContext, compress_scores
from here_gluon.models.plus.first_stage import Features
from here_gluon.models.plus.matrices import SparseMatrix, compute_segment_max, multiply_dense_pairs
from here_gluon.models.plus.vectorizer import WORD_SPACE

FULL_COVERAGE = 0.999  # 1, up to rounding.
MAX_ALIGNED_TITLE_WORDS = 32
MAX_ALIGNED_NAME_WORDS = 8


def compute_lexical_features(context: PairContext) -> Features:
    """Matches of n-grams and words with the title, the body and the nearest training questions."""
    questions = context.batch.questions
    names = context.vectors.names
    features: Features = {}
    for group, field in (("spelling", questions.title), ("body", questions.body)):
        cosine, coverage = context.match_names(field.ngrams, names.ngrams)
        word_cosine, word_coverage = context.match_names(field.words, names.words)
        description = field.ngrams.multiply_pairs(context.vectors.descriptions, context.local_pairs)[0]
        features |= {
            f"{group}.name": cosine,
            f"{group}.cover": coverage,
            f"{group}.whole_name": coverage > FULL_COVERAGE,
            f"{group}.word_cosine": word_cosine,
            f"{group}.word_cover": word_coverage,
            f"{group}.phrase": word_coverage > FULL_COVERAGE,
            f"{group}.description": np.where(
                context.vectors.descriptions.lengths[context.local_ids], description, cosine
            ),
            f"{group}.size": np.log1p(field.ngrams.lengths)[context.question_ids],
        }
    rarest_terms = context.preferred_names.words.prune_rows(1)
    frequencies = context.retriever.vectorizer.weighting.frequency_table[rarest_terms.columns]
    feedback_cosine, feedback_coverage = context.match_names(context.batch.feedback, names.ngrams)
    return features | {
        "spelling.name_size": np.log1p(context.preferred_names.ngrams.lengths)[context.local_ids],
        "spelling.name_words": np.log1p(context.preferred_names.words.lengths)[context.local_ids],
        "mentions.count": np.log1p(rarest_terms.with_values(frequencies).sum_rows())[context.local_ids],
        "mentions.feedback": compress_scores(feedback_cosine),
        "mentions.feedback_cover": feedback_coverage,
        "mentions.feedback_words": compress_scores(context.match_names(context.batch.feedback, names.words)[0]),
        "rivals.name": context.compute_rival_scores(context.batch.title_matches),
    }


def compute_alignment_features(context: PairContext) -> Features:
    """For each word of the name, the cosine of the nearest word of the title; averaged with IDF weights."""
    pooling = context.retriever.vectorizer.pooling
    name_weights, name_vectors = pooling.weigh_words(
        context.retriever.topics.names.take(context.topics, MAX_ALIGNED_NAME_WORDS)
    )
    title_weights, title_vectors = pooling.weigh_words(
        context.batch.questions.title_words.truncate(MAX_ALIGNED_TITLE_WORDS)
    )
    weights = name_weights.take_rows(context.local_ids)
    # Candidates share words, so each (question, name word) is aligned once.
    stride = max(len(name_vectors), 1)
    keys, key_ids = np.unique(context.question_ids[weights.row_ids] * stride + weights.columns, return_inverse=True)
    title_words = title_weights.structure.take(keys // stride)
    name_words = np.repeat(keys % stride, title_words.lengths)
    cosines = multiply_dense_pairs(name_vectors, title_vectors, name_words, title_words.values)
    nearest = compute_segment_max(cosines, title_words.offsets)[key_ids]
    return {
        "meaning.nearest_words": weights.with_values(weights.values * nearest).sum_rows(),
        "meaning.very_near_words": weights.with_values(weights.values * nearest**3).sum_rows(),
        "meaning.known_name": weights.lengths > 0,
    }


def compute_embedding_features(context: PairContext) -> Features:
    """Cosines with the question, its nearest landmarks and its other predicted topics, in each space."""
    batch = context.batch
    predicted = SparseMatrix(
        batch.predicted.offsets, np.searchsorted(context.topics, batch.predicted.columns), batch.predicted.values
    )
    own_weights = batch.predicted.get_entries(context.pairs)
    other_weights = predicted.sum_rows()[context.question_ids] - own_weights + np.float32(0.1)
    parent_questions = context.question_ids[context.parents.row_ids]
    parent_ids = np.searchsorted(context.topics, context.parents.columns)
    features: Features = {}
    for space, embeddings in batch.questions.embeddings.items():
        names, descriptions = (np.ascontiguousarray(context.vectors.embeddings[space][:, field]) for field in (0, 1))
        # The similarity to the other predicted topics' texts: the topic's own weight is taken out.
        similarity = context.multiply_embeddings(predicted.multiply_dense(descriptions), descriptions)
        similarity -= own_weights * np.einsum("ij,ij->i", descriptions, descriptions)[context.local_ids]
        parent_cosines = multiply_dense_pairs(embeddings, names, parent_questions, parent_ids)
        features |= {
            f"{space}.name": context.multiply_embeddings(embeddings, names),
            f"{space}.description": context.multiply_embeddings(embeddings, descriptions),
            f"transfer.{space}": similarity / other_weights,
            f"relatives.parents_{space}": context.parents.with_values(
                context.parents.values * parent_cosines
            ).sum_rows(),
        }
        feedback = batch.nearest_landmarks[space].multiply_dense(context.retriever.scorers.landmark_embeddings)
        features[f"mentions.{space}"] = context.multiply_embeddings(feedback[:, batch.get_space_columns(space)], names)
        features[f"rivals.{space}"] = context.compute_rival_scores(batch.embedding_matches[space])
        if space == WORD_SPACE:
            features["meaning.title"] = context.multiply_embeddings(batch.questions.title_embeddings, names)
    ngrams = context.preferred_names.ngrams
    similarity = (predicted @ ngrams).multiply_pairs(ngrams, context.local_pairs)[0] - own_weights
    return features | {"transfer.spelling": similarity / other_weights}
