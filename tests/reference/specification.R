# Writes specification.json: tests of nonlinearity and of trend, and diagnostics for other links.
source("tests/reference/common.R")
load_packages("rms", "splines", "sandwich", "car", "ordinal", "survival")

compare_models <- function(reduced, full) {
  statistic <- 2 * as.numeric(logLik(full) - logLik(reduced))
  df <- sum(!is.na(coef(full))) - sum(!is.na(coef(reduced)))
  c(statistic, df, pchisq(statistic, df, lower.tail = FALSE))
}
compare_logits <- function(reduced, full, ...) compare_models(fit_glm(reduced, ...), fit_glm(full, ...))
# `pattern` matches the names of the coefficients to test.
compute_wald_test <- function(model, pattern, covariance = vcov(model), error_df = Inf) {
  constraints <- diag(length(coef(model)))[grep(pattern, names(coef(model))), , drop = FALSE]
  chi2 <- linearHypothesis(model, constraints, vcov. = covariance, test = "Chisq")$Chisq[2]
  df <- nrow(constraints)
  c(if (is.finite(error_df)) chi2 / df else chi2, df, pf(chi2 / df, df, error_df, lower.tail = FALSE))
}
compute_clustered_test <- function(model, pattern) {
  compute_wald_test(model, pattern, vcovCL(model, cluster = cases$cl, type = "HC1"), length(unique(cases$cl)) - 1)
}

likelihood_ratio <- list(
  "yq ~ age + x" = compare_logits(yq ~ age + x, yq ~ rcs(age, 4) + x),
  "yq ~ rcs(age, 5) + x" = compare_logits(yq ~ age + x, yq ~ rcs(age, 5) + x),
  "yq ~ ns(age, df=3) + x" = compare_logits(yq ~ age + x, yq ~ ns(age, df = 3) + x),
  "yq ~ bs(age, df=5) + x" = compare_logits(yq ~ age + x, yq ~ bs(age, df = 5) + x),
  "yq ~ poly(age, 3) + x" = compare_logits(yq ~ age + x, yq ~ poly(age, 3) + x),
  "yq ~ age + I(age**2) + np.log(age)" = compare_logits(yq ~ age, yq ~ age + I(age^2) + log(age)),
  "yq ~ age + I(age > 50)" = compare_logits(yq ~ age, yq ~ age + I(age > 50)),
  "yq ~ np.log(age)" = compare_logits(yq ~ log(age), yq ~ rcs(log(age), 4)),
  "yq ~ ns(np.log(age), df=3)" = compare_logits(yq ~ log(age), yq ~ ns(log(age), df = 3)),
  "yq ~ ns(age, df=2) * grp" = compare_logits(yq ~ age * grp, yq ~ ns(age, df = 2) * grp),
  "yq ~ age * x" = compare_logits(yq ~ age * x, yq ~ rcs(age, 4) * x),
  "yq ~ 0 + grp + poly(age, 2)" = compare_logits(yq ~ grp + age, yq ~ grp + poly(age, 2))
)
spline_formula <- yq ~ rcs(age, 4) + x
interaction_anova <- anova(lrm(yq ~ rcs(age, 4) * x, cases, eps = 1e-12, maxit = 50))
poisson_spline <- fit_glm(k ~ rcs(age, 4) + x, family = poisson())
nonlinearity <- list(
  likelihood_ratio = likelihood_ratio,
  wald_interaction = unname(interaction_anova["TOTAL NONLINEAR", ]),
  clustered = compute_clustered_test(fit_glm(spline_formula), "age'"),
  freq = compare_logits(yq ~ age + x, spline_formula, expanded_cases),
  probit = compare_logits(yq ~ age + x, spline_formula, family = binomial("probit")),
  poisson = compute_wald_test(poisson_spline, "age'", sandwich(poisson_spline)),
  linear = unlist(anova(lm(u ~ age + x, cases), lm(u ~ rcs(age, 4) + x, cases))[2, c(5, 3, 6)], use.names = FALSE),
  ordered = compare_models(clm(ordered(o) ~ age + x, data = cases), clm(ordered(o) ~ rcs(age, 4) + x, data = cases)),
  conditional = compare_models(clogit(yq ~ age + x + strata(set), cases), clogit(yq ~ rcs(age, 4) + x + strata(set), cases))
)

cases$score <- as.integer(cut(cases$fico, c(0, 680, 700, 730, 900)))
cases$midpoint <- c(660, 690, 715, 780)[cases$score]
trend <- list(
  likelihood_ratio = compare_logits(y ~ x, y ~ score + x),
  midpoints = compare_logits(y ~ x, y ~ midpoint + x),
  wald = compute_wald_test(fit_glm(y ~ score + x), "score"),
  clustered = compute_clustered_test(fit_glm(y ~ score + x), "score")
)

summarize_influence <- function(model) {
  # The one-step change in the estimates from deleting a row, in standard errors (Pregibon 1981).
  changes <- estfun(model) %*% vcov(model) / (1 - hatvalues(model))
  dfbetas <- sweep(changes, 2, get_std_errors(vcov(model)), "/")
  list(measures = unname(cbind(hatvalues(model), cooks.distance(model), rstandard(model), dfbetas)[1:10, ]),
       dispersion = sum(residuals(model, "pearson")^2) / model$df.residual)
}
influence <- list(
  probit = summarize_influence(fit_glm(y ~ x + z, family = binomial("probit"))),
  cloglog = summarize_influence(fit_glm(y ~ x + z, family = binomial("cloglog"))),
  log = summarize_influence(fit_glm(y ~ age + z, family = binomial("log"), start = c(-1, 0, 0))),
  identity = summarize_influence(fit_glm(y ~ age + z, family = binomial("identity"), start = c(0.4, 0, 0))),
  poisson = summarize_influence(fit_glm(k ~ x + z, family = poisson()))
)
write_fixture(list(nonlinearity = nonlinearity, trend = trend, influence = influence), "specification")
