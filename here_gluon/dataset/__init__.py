"""A corpus prepared for training: word ids, splits and vectors."""
