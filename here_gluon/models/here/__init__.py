"""HERE: one block for each of the paper's equations, their batches, and exact ranking."""
