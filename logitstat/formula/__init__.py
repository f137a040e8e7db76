"""Formula parsing, expression evaluation and factor coding. The only package that imports patsy."""
