"""Rankings of held-out questions, and their metrics under each protocol."""
