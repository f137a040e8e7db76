# Writes inference.json: tests, effects and diagnostics of a model with a factor, an interaction and a square.
source("tests/reference/common.R")
load_packages("car", "sandwich", "survey", "emmeans", "lmtest", "ordinal", "nnet", "MASS")
predictors <- ~ grp + x + z + I(z^2) + grp:x
build_formula <- function(outcome) update(predictors, paste(outcome, "~ ."))
extract_tests <- function(table, statistic, df = "Df") {
  table <- table[!rownames(table) %in% c("NULL", "Residuals"), ]
  setNames(lapply(seq_len(nrow(table)), function(i) c(table[i, statistic], table[i, df], table[i, ncol(table)])), to_patsy_names(rownames(table)))
}
# Complex steps give derivatives with no rounding error.
apply_delta_method <- function(statistic, params, covariance) {
  gradient <- sapply(seq_along(params), function(j) Im(statistic(params + 1e-30i * (seq_along(params) == j))) / 1e-30)
  gradient <- matrix(gradient, ncol = length(params))
  cbind(Re(statistic(params)), sqrt(rowSums(gradient %*% covariance * gradient)))
}
expit <- function(eta) 1 / (1 + exp(-eta))
build_matrix <- function(data, ...) model.matrix(predictors, transform(data, ...))
make_level <- function(name) factor(name, levels(cases$grp))
compute_effects <- function(params, covariance, data, weights, predict) {
  make_average <- function(data, weights, x) function(params) colSums(weights * predict(x, params, data)) / sum(weights)
  make_slope <- function(data, weights, x, change) function(params) {
    (8 * (make_average(data, weights, x + 1e-3 * change)(params) - make_average(data, weights, x - 1e-3 * change)(params)) -
       make_average(data, weights, x + 2e-3 * change)(params) + make_average(data, weights, x - 2e-3 * change)(params)) / 12e-3
  }
  estimate_x_slope <- function(data, weights) apply_delta_method(make_slope(data, weights, build_matrix(data), build_matrix(data, x = 1) - build_matrix(data, x = 0)), params, covariance)
  compare_averages <- function(first, second, operator) apply_delta_method(function(params) operator(make_average(data, weights, first)(params), make_average(data, weights, second)(params)), params, covariance)
  second <- build_matrix(data, grp = make_level(levels(cases$grp)[2])); first <- build_matrix(data, grp = make_level(levels(cases$grp)[1]))
  list(x = estimate_x_slope(data, weights), z = apply_delta_method(make_slope(data, weights, build_matrix(data), (build_matrix(data, z = z + 1) - build_matrix(data, z = z - 1)) / 2), params, covariance),
       grp = compare_averages(second, first, `-`), grp_ratio = compare_averages(second, first, `/`), z_ratio = compare_averages(build_matrix(data, z = z + 1), build_matrix(data), `/`),
       x_at = estimate_x_slope(transform(data, z = 1, grp = make_level("west")), weights), x_by = estimate_x_slope(data[data$grp == "west", ], weights[data$grp == "west"]))
}
predict_binary <- function(x, params, data) expit(x %*% params + data$row_offset)
compute_profile_limits <- function(model) t(sapply(seq_along(coef(model)), function(j) {
  x <- model.matrix(model); base <- if (is.null(model$offset)) 0 else model$offset
  compute_excess_deviance <- function(value) glm.fit(x[, -j], model$y, model$prior.weights, offset = base + value * x[, j], family = binomial(), control = strict_control)$deviance - deviance(model) - qchisq(0.95, 1)
  sapply(c(-4, 4), function(distance) uniroot(compute_excess_deviance, coef(model)[j] + sort(c(0, distance * get_std_errors(vcov(model))[j])), tol = 1e-12)$root)
}))
summarize_inference <- function(model, covariance, data, weights = rep(1, nrow(data)), df = Inf, offset = 0, likelihood = FALSE) {
  data$row_offset <- offset
  params <- coef(model); test <- if (is.finite(df)) "F" else "Chisq"
  difference <- drop(build_matrix(cases[1, ], grp = make_level("west"), x = 1, z = 2) - build_matrix(cases[1, ], grp = make_level("east"), x = 0, z = 0.5))
  joint <- linearHypothesis(model, c("x = z", "grpwest = 0.1"), vcov. = covariance, test = test, error.df = df)
  as_lm <- lm(build_formula("y"), data); as_lm$coefficients <- params  # Anova and vif use only the terms, estimates and covariance
  wald <- Anova(as_lm, vcov. = covariance)[1:5, ]; statistic <- wald$F * (if (is.finite(df)) 1 else wald$Df)
  wald <- data.frame(statistic, Df = wald$Df, p = pf(wald$F, wald$Df, df, lower.tail = FALSE), row.names = rownames(wald))
  correlation <- cov2cor(covariance[-1, -1]); term <- attr(model.matrix(as_lm), "assign")[-1]
  result <- list(
    wald = extract_tests(wald, 1), joint = unlist(joint[2, ncol(joint) - 1:0], use.names = FALSE),
    t_test = unname((params["x"] - 2 * params["z"] - 0.1) / sqrt(covariance["x", "x"] + 4 * covariance["z", "z"] - 4 * covariance["x", "z"])),
    contrast = exp(sum(difference * params) + c(0, -1, 1) * qt(0.975, df) * sqrt(drop(difference %*% covariance %*% difference))),
    effects = compute_effects(params, covariance, data, weights, predict_binary),
    vif = to_named_list(setNames(sapply(1:5, function(j) det(correlation[term == j, term == j, drop = FALSE]) * det(correlation[term != j, term != j]) / det(correlation)), rownames(wald))))
  if (likelihood) result <- c(result, list(
    vif_car = to_named_list(suppressMessages(vif(model))[, 1]), names = to_patsy_names(names(params)), profile = compute_profile_limits(model),
    type1 = extract_tests(anova(model, test = "Chisq"), "Deviance"), type2 = extract_tests(Anova(model), 1)))
  result
}
plain <- fit_glm(build_formula("y")); freq <- fit_glm(build_formula("y"), expanded_cases)
survey <- lapply(c(~1, ~cl), function(ids) {
  sample <- svydesign(ids, weights = ~sw, data = cases)
  model <- fit_svyglm(build_formula("y"), sample)
  df <- degf(sample)
  result <- summarize_inference(model, vcov(model), cases, cases$sw, df)
  adjust_wald <- function(statistic, q) { adjusted <- statistic * (df - q + 1) / df; c(adjusted, q, pf(adjusted, q, df - q + 1, lower.tail = FALSE)) }
  result$wald <- lapply(result$wald, function(test) adjust_wald(test[1], test[2]))
  result$joint <- adjust_wald(result$joint[1], 2)[-2]
  # Unconditional standard errors: the design variance of each row's influence, through the weights and the coefficients.
  x <- model.matrix(model); p <- fitted(model)
  params_influence <- (x * cases$sw * (cases$y - p)) %*% solve(crossprod(x * sqrt(cases$sw * p * (1 - p))))
  perturb_row <- function(i, step) sapply(compute_effects(coef(model) + step * params_influence[i, ], vcov(model), cbind(cases, row_offset = 0), cases$sw * (1 + step * (row_number == i)), predict_binary), `[`, 1)
  influence <- t(sapply(row_number, function(i) (perturb_row(i, 1e-3) - perturb_row(i, -1e-3)) / 2e-3))
  std_errors <- SE(svytotal(influence / cases$sw, sample))
  result$effects <- Map(function(effect, std_error) cbind(effect[1], std_error, deparse.level = 0), result$effects, std_errors)
  result
})
cluster_df <- length(unique(cases$cl)) - 1
with_offset <- fit_glm(build_formula("y"), offset = cases$off); trials <- fit_glm(build_formula("cbind(k, n - k)"))
logit_cases <- list(
  plain = summarize_inference(plain, vcov(plain), cases, likelihood = TRUE),
  freq = summarize_inference(freq, vcov(freq), expanded_cases, likelihood = TRUE),
  offset = summarize_inference(with_offset, vcov(with_offset), cases, offset = cases$off, likelihood = TRUE),
  trials = summarize_inference(trials, vcov(trials), cases, cases$n, likelihood = TRUE),
  cluster = summarize_inference(plain, vcovCL(plain, cluster = cases$cl, type = "HC1"), cases, df = cluster_df),
  freq_cluster = summarize_inference(freq, vcovCL(freq, cluster = expanded_cases$cl, type = "HC1"), expanded_cases, df = cluster_df),
  sampling = survey[[1]], sampling_cluster = survey[[2]]
)

compute_influence <- function(model) unname(cbind(hatvalues(model), cooks.distance(model), rstandard(model))[1:10, ])
linear <- lm(build_formula("u"), cases)
linear_residuals <- residuals(linear); skewness <- mean(linear_residuals^3) / mean(linear_residuals^2)^1.5; excess_kurtosis <- mean(linear_residuals^4) / mean(linear_residuals^2)^2 - 3
powers <- boxcox(build_formula("u"), data = cases, lambda = seq(-1, 1, 1e-4), plotit = FALSE)

# Brant (1990): a logit for each cut-point, and the covariance between their slopes.
compute_brant_tests <- function(data) {
  x <- model.matrix(predictors, data); k <- ncol(x); term <- attr(x, "assign")
  fits <- lapply(0:2, function(j) fit_glm(build_formula("above"), transform(data, above = o > j)))
  covariance <- do.call(rbind, lapply(1:3, function(i) do.call(cbind, lapply(1:3, function(j)
    vcov(fits[[i]]) %*% crossprod(x, x * fitted(fits[[max(i, j)]]) * (1 - fitted(fits[[min(i, j)]]))) %*% vcov(fits[[j]])))))
  params <- unlist(lapply(fits, coef))
  lapply(setNames(c(list(1:5), 1:5), c("Overall", to_patsy_names(labels(terms(predictors))))), function(terms) {
    constraints <- kronecker(cbind(1, -diag(2)), diag(k)[term %in% terms, , drop = FALSE])
    statistic <- drop(t(constraints %*% params) %*% solve(constraints %*% covariance %*% t(constraints), constraints %*% params))
    c(statistic, nrow(constraints), pchisq(statistic, nrow(constraints), lower.tail = FALSE))
  })
}
ordered <- clm(build_formula("ordered(o)"), data = cases, control = clm.control(gradTol = 1e-11))
classes <- multinom(build_formula("factor(o)"), cases, reltol = 1e-16, abstol = 0, maxit = 2000, Hess = TRUE, trace = FALSE)
write_fixture(list(
  logit_cases = logit_cases,
  lr_test = unlist(anova(fit_glm(y ~ x + z), plain, test = "Chisq")[2, c(4, 3, 5)], use.names = FALSE),
  emmeans = unlist(confint(pairs(emmeans(plain, ~grp, at = list(x = 1), type = "response"), adjust = "none"))[1, c(2, 5, 6)], use.names = FALSE),
  influence = list(plain = compute_influence(plain), trials = compute_influence(trials), linear = compute_influence(linear),
                   freq = compute_influence(fit_glm(build_formula("y"), weights = cases$w))),
  dfbetas = list(linear = to_named_list(dfbetas(linear)[3, ])),
  overdispersion = sum(residuals(trials, "pearson")^2) / trials$df.residual,
  linear = list(type1 = extract_tests(anova(linear), "F value"), type2 = extract_tests(Anova(linear), "F value"),
                robust = extract_tests(Anova(linear, white.adjust = "hc3"), "F"),
                f_test = unlist(anova(lm(u ~ x, cases), linear)[2, c(5, 3, 6)], use.names = FALSE),
                effects = compute_effects(coef(linear), vcov(linear), cases, rep(1, 200), function(x, params, data) x %*% params),
                checks = unname(c(dwtest(linear)$statistic, bptest(linear)$statistic, 200 / 6 * (skewness^2 + excess_kurtosis^2 / 4))),
                box_cox = with(powers, c(x[which.max(y)], range(x[y > max(y) - qchisq(0.95, 1) / 2])))),
  ordered = list(brant = compute_brant_tests(cases), brant_freq = compute_brant_tests(expanded_cases), drop = extract_tests(drop1(ordered, test = "Chisq")[-1, ], "LRT"),
                 profile = to_named_list(confint(profile(ordered, which.beta = "x", nsteps = 60, max.steps = 200))[1, ]),
                 effects = compute_effects(coef(ordered), vcov(ordered), cases, rep(1, 200), function(x, params, data) {
                   below <- expit(outer(-drop(x[, -1] %*% params[-(1:3)]), params[1:3], `+`)); cbind(below, 1) - cbind(0, below) })),
  classes = list(type2 = extract_tests(Anova(classes), 1),
                 effects = compute_effects(as.vector(t(coef(classes))), vcov(classes), cases, rep(1, 200), function(x, params, data) {
                   odds <- cbind(1, exp(x %*% matrix(params, ncol = 3))); odds / rowSums(odds) }))
), "inference")
