"""here-plus, the model for tagging at scale: it retrieves candidate topics and reranks them. It is in neither paper."""
