"""Files, locks, signals, caches, hashes, threads and terminal output. Nothing here imports MXNet."""
