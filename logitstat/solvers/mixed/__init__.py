"""Maximum likelihood for generalized linear mixed models.

The linear predictor is `X b + offset + Z F u`, where `u` is standard normal, and `F F'` is the covariance of
one level's random effects. `F` is linear in the unconstrained "factor parameters". The likelihood is even in
each column of `F`, so a variance of 0 is a stationary point, and needs no bound constraint.
The rows of `A = Z F` are called loadings.
"""
