"""HERE's float64 reference, and the checks that compare the product with it."""
