"""The first stage of models stored by release 0.1: a kernel ridge regression, with every topic as a candidate."""
