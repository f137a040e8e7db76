"""Design matrix storage and products, and Cholesky factorization."""
