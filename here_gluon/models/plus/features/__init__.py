"""The features of (question, topic) pairs, from the first stage's scores.

Only the group `memory` uses a topic's own labels, so every other feature means the same for seen and unseen topics.
"""
