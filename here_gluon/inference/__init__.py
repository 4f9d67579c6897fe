"""A loaded model applied to questions and corpora."""
