# Writes fits.json: each model, with weights, offsets and robust errors.
source("tests/reference/common.R")
load_packages("splines", "sandwich", "survey", "ordinal", "nnet", "survival")

new_cases <- data.frame(x = c(-4, 0.3, 5), z = c(1, 0, -1), age = c(10, 50, 99), amt = c(500, 9000, 50000),
                  fico = c(600, 700, 900), grp = factor(levels(cases$grp)), o = c(0, 1, 3))
formulas <- list(
  "y ~ x + z + fico + amt" = y ~ x + z + fico + amt,
  "y ~ x * grp + C(o)" = y ~ x * grp + factor(o),
  "y ~ C(grp, Sum) + x:z" = y ~ C(grp, contr.sum) + x:z,
  "y ~ C(grp, Helmert) + C(o, Poly)" = y ~ C(grp, contr.helmert) + ordered(o, 0:3),
  "y ~ poly(age, 3) + np.log(amt)" = y ~ poly(age, 3) + log(amt),
  "y ~ bs(x, df=5) + I(age > 50)" = y ~ bs(x, df = 5) + I(age > 50),
  "y ~ grp / x + I(x**2)" = y ~ grp / x + I(x^2),
  "y ~ 0 + grp + x" = y ~ 0 + grp + x,
  "y ~ 0 + x + z" = y ~ 0 + x + z,
  "y ~ 1" = y ~ 1
)
by_formula <- lapply(formulas, function(formula) {
  model <- fit_glm(formula)
  link <- predict(model, new_cases, se.fit = TRUE)
  list(params = I(unname(coef(model))), bse = I(get_std_errors(vcov(model))),
       fit = c(deviance(model), model$null.deviance, AIC(model), BIC(model), logLik(model), model$df.residual),
       residuals = sapply(c("response", "pearson", "deviance"), function(type) residuals(model, type)[1:8]),
       interval = cbind(plogis(link$fit), predict(model, new_cases, "response", se.fit = TRUE)$se.fit,
                        plogis(link$fit + outer(link$se.fit, qnorm(c(0.025, 0.975))))))
})

compute_sandwich_errors <- function(model, cluster, types = c("HC0", "HC1", "HC2", "HC3")) {
  c(list(nonrobust = get_std_errors(vcov(model)), cluster = get_std_errors(vcovCL(model, cluster = cluster, type = "HC1"))),
    sapply(types, function(type) get_std_errors(vcovHC(model, type = type)), simplify = FALSE))
}
# The degrees of freedom count every sampling unit, including those whose rows are dropped.
compute_design_p_values <- function(model, units) unname(coef(summary(model, df.resid = length(unique(units)) - 1))[, 4])
options <- list()
for (outcome in c("binary", "trials", "linear")) for (offset in c(FALSE, TRUE)) for (weights in c("none", "freq", "sampling", "both")) {
  outcome_text <- c(binary = "y", trials = "cbind(k, n - k)", linear = "u")[outcome]
  formula <- as.formula(paste(outcome_text, "~ grp + x + z", if (offset) "+ offset(off)"))
  data <- if (weights %in% c("freq", "both")) expanded_cases else cases
  if (weights %in% c("none", "freq")) {
    model <- if (outcome == "linear") lm(formula, data) else fit_glm(formula, data)
    null_model <- update(formula, if (offset) . ~ 1 + offset(off) else . ~ 1)
    null_model <- if (outcome == "linear") lm(null_model, data) else fit_glm(null_model, data)
    result <- list(bse = compute_sandwich_errors(model, data$cl), fit = c(deviance(model), deviance(null_model), logLik(model), AIC(model) - 2 * (outcome == "linear")))
  } else {
    fits <- lapply(list(nonrobust = ~1, cluster = ~cl), function(ids) {
      design <- svydesign(ids, weights = ~sw, data = data)
      family <- if (outcome == "linear") gaussian() else quasibinomial()
      fit_svyglm(formula, design, family)
    })
    model <- fits[[1]]
    result <- list(bse = lapply(fits, function(model) get_std_errors(vcov(model))), p = lapply(fits, function(model) compute_design_p_values(model, if (anyDuplicated(model$survey.design$cluster)) data$cl else seq_len(nrow(data)))))
  }
  options[[length(options) + 1]] <- c(list(outcome = outcome, offset = offset, weights = weights, params = to_named_list(coef(model))), result)
}

# Sandwich standard errors from per-observation scores, with the small-sample corrections of vcovCL.
compute_score_errors <- function(bread, scores, cluster) {
  n <- nrow(scores); k <- ncol(scores); cluster_count <- length(unique(cluster))
  compute_errors <- function(s) get_std_errors(bread %*% crossprod(s) %*% bread)
  list(nonrobust = get_std_errors(bread), HC0 = compute_errors(scores), HC1 = compute_errors(scores) * sqrt(n / (n - k)),
       cluster = compute_errors(rowsum(scores, cluster)) * sqrt(cluster_count / (cluster_count - 1) * (n - 1) / (n - k)))
}
summarize_multinomial <- function(data) {
  model <- multinom(factor(o) ~ grp + x + z, data, reltol = 1e-16, abstol = 0, maxit = 2000, Hess = TRUE, trace = FALSE)
  x <- model.matrix(~ grp + x + z, data)
  scores <- do.call(cbind, lapply(2:4, function(j) x * residuals(model)[, j]))
  list(params = as.vector(t(coef(model))), llf = logLik(model)[1], bse = compute_score_errors(vcov(model), scores, data$cl), predict = fitted(model)[1, ])
}
summarize_ordinal <- function(data, formula = ordered(o) ~ grp + x + z) {
  model <- clm(formula, data = data, control = clm.control(gradTol = 1e-11))
  order <- c(4:length(coef(model)), 1:3)
  x <- model.matrix(~ grp + x + z, data)[, -1]
  eta <- drop(x %*% model$beta) + if (is.null(attr(model$terms, "offset"))) 0 else data$off
  cut_points <- c(-Inf, model$alpha, Inf); upper <- cut_points[data$o + 2] - eta; lower <- cut_points[data$o + 1] - eta
  scores <- cbind(x * (dlogis(lower) - dlogis(upper)), sapply(0:2, function(j) (data$o == j) * dlogis(upper) - (data$o == j + 1) * dlogis(lower)))
  scores <- scores / (plogis(upper) - plogis(lower))
  list(params = unname(coef(model)[order]), llf = logLik(model)[1], bse = compute_score_errors(vcov(model)[order, order], scores, data$cl),
       predict = unname(diff(plogis(cut_points - eta[1]))))
}
summarize_conditional <- function(data, formula = y ~ grp + x + z + strata(set)) {
  model <- do.call(clogit, list(formula, data, control = coxph.control(eps = 1e-12, toler.chol = 1e-14)))
  x <- model.matrix(~ grp + x + z, data)[, -1]
  eta <- drop(x %*% coef(model)) + if (is.null(attr(model$terms, "offset"))) 0 else data$off
  scores <- t(sapply(split(seq_len(nrow(data)), data$set), function(i) {  # by enumerating every set of events
    events <- sum(data$y[i])
    if (events %in% c(0, length(i))) return(0 * x[1, ])
    event_sets <- combn(length(i), events, function(j) seq_along(i) %in% j) * 1
    p <- exp(drop(eta[i] %*% event_sets))
    drop((data$y[i] - drop(event_sets %*% p) / sum(p)) %*% x[i, ])
  }))
  list(params = unname(coef(model)), llf = model$loglik[2], llnull = model$loglik[1], bse = compute_score_errors(vcov(model), scores, tapply(data$setcl, data$set, max)))
}
expanded_sets <- do.call(rbind, lapply(1:3, function(i) transform(cases[cases$setw >= i, ], set = set + 1000 * i)))

# Sampling units that lose all their rows, to missing values or to zero weights, stay in the design.
# Design degrees of freedom count only the units that retain a row.
summarize_dropped_rows <- function(cause, unit, clustered, outcome) {
  is_dropped <- if (unit == "cluster") cases$cl %in% c(0, 3, 4) else row_number %% 7 == 0
  data <- cases
  if (cause != "zero_weight") data$x[is_dropped & (cause == "missing" | cases$age %% 2 == 0)] <- NA
  if (cause != "missing") data$sw[is_dropped & !is.na(data$x)] <- 0
  design <- svydesign(if (clustered) ~cl else ~1, weights = ~sw, data = data)
  model <- fit_svyglm(as.formula(paste(outcome, "~ grp + x + z")), design, if (outcome == "y") quasibinomial() else gaussian())
  list(cause = cause, unit = unit, clustered = clustered, outcome = outcome,
       missing_rows = I(which(is.na(data$x)) - 1), zero_weight_rows = I(which(data$sw == 0) - 1),
       params = to_named_list(coef(model)), bse = get_std_errors(vcov(model)), p = compute_design_p_values(model, if (clustered) data$cl else row_number))
}
dropped_rows <- unname(do.call(Map, c(summarize_dropped_rows, expand.grid(
  cause = c("missing", "zero_weight", "both"), unit = c("row", "cluster"), clustered = c(FALSE, TRUE), outcome = c("y", "u"),
  stringsAsFactors = FALSE))))

model <- lm(u ~ grp + x + z, cases)
write_fixture(list(
  dropped_rows = dropped_rows,
  new_cases = as.list(new_cases), formulas = by_formula, options = options,
  models = list(
    MNLogit = list(plain = summarize_multinomial(cases), freq = summarize_multinomial(expanded_cases)),
    OrderedLogit = list(plain = summarize_ordinal(cases), freq = summarize_ordinal(expanded_cases), offset = summarize_ordinal(cases, ordered(o) ~ grp + x + z + offset(off))),
    ConditionalLogit = list(plain = summarize_conditional(cases), freq = summarize_conditional(expanded_sets), offset = summarize_conditional(cases, y ~ grp + x + z + offset(off) + strata(set)))
  ),
  linear = list(fit = with(summary(model), unname(c(r.squared, adj.r.squared, fstatistic[1]))), conf_int = unname(confint(model)),
                uncentered = with(summary(lm(u ~ 0 + x + z, cases)), unname(c(r.squared, adj.r.squared, fstatistic[1]))),
                mean = unname(predict(model, new_cases, interval = "confidence")), observation = unname(predict(model, new_cases, interval = "prediction")))
), "fits")
