"""From settings files and Make variables to the runs of a study."""
