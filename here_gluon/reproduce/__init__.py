"""The studies of both papers: grids of runs, and the report on those that have finished."""
