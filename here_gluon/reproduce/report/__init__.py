"""The report on the finished runs: claims, tables, plots and examples."""
