# Simulates tests/cases/clustered.csv, and fits it with lme4, glmmTMB, geepack and sandwich.
# Run with Rscript from the project's root.
suppressPackageStartupMessages({ library(lme4); library(glmmTMB); library(geepack); library(sandwich) })
set.seed(16)
d <- expand.grid(visit = 1:6, patient = 1:120)
d$clinic <- (d$patient - 1) %/% 8 + 1
d$bed <- (d$patient - 1) %% 8 + 1  # identifies a patient only within a clinic
d$rater <- sample(10, nrow(d), replace = TRUE)
d$arm <- c("control", "drug")[d$patient %% 2 + 1]
d$shift <- sample(c("day", "evening", "night"), nrow(d), replace = TRUE)
d$x <- round(rnorm(nrow(d)), 3)
d$size <- sample(3:9, nrow(d), replace = TRUE)
eta <- with(d, -0.4 + 0.6 * x + 0.7 * (arm == "drug") + rnorm(120)[patient] + rnorm(120, sd = 0.8)[patient] * x +
  rnorm(15, sd = 0.7)[clinic] + rnorm(10, sd = 0.5)[rater])
d$y <- rbinom(nrow(d), 1, plogis(eta))
d$events <- rbinom(nrow(d), d$size, plogis(eta))
d$count <- rpois(nrow(d), d$size * exp(eta / 2) / 3)
d <- d[runif(nrow(d)) < 0.85, ]
write.csv(d, "tests/cases/clustered.csv", row.names = FALSE, quote = FALSE)

# Coefficients in patsy's order: the intercept, the factor, then the number.
summarize_estimates <- function(estimates, covariance, ...) {
  list(params = unname(estimates), bse = unname(sqrt(diag(as.matrix(covariance)))), ...)
}
# At this tolerance nlminb ends with a "singular convergence" warning, closer to the optimum than by default.
describe_tmb <- function(formula, family = binomial()) {
  fit <- glmmTMB(formula, d, family, control = glmmTMBControl(optCtrl = list(rel.tol = 1e-14, x.tol = 1e-12)))
  components <- VarCorr(fit)$cond
  summarize_estimates(fixef(fit)$cond, vcov(fit)$cond, llf = -fit$fit$objective, df = attr(logLik(fit), "df"),
    std_dev = I(sort(unname(unlist(lapply(components, attr, "stddev"))))),
    intervals = unname(confint(fit, "theta_")[, 1:2, drop = FALSE]),
    correlation = I(unname(unlist(lapply(components, function(m) attr(m, "correlation")[lower.tri(m)])))),
    predicted = head(unname(fitted(fit)), 12))
}
describe_lme4 <- function(formula, node_count, family = binomial()) {
  control <- glmerControl("bobyqa", tolPwrss = 1e-13, optCtrl = list(rhoend = 1e-10))
  fit <- glmer(formula, d, family, nAGQ = node_count, control = control)
  effects <- lapply(ranef(fit), function(frame) list(
    modes = unname(as.matrix(frame)), std_dev = t(matrix(sqrt(apply(attr(frame, "postVar"), 3, diag)), ncol(frame)))))
  summarize_estimates(fixef(fit), vcov(fit), llf = as.numeric(logLik(fit)), effects = effects,
    std_dev = I(sort(unname(unlist(lapply(VarCorr(fit), attr, "stddev"))))))
}
# geepack 1.3.9 crashes if an unstructured cluster skips a time, so the pairs are given as a design.
build_pair_design <- function() {
  pairs <- combn(6, 2)
  rows <- unlist(lapply(split(d$visit, d$patient), function(visits) {
    if (length(visits) > 1) match(combn(visits, 2, paste, collapse = ""), paste0(pairs[1, ], pairs[2, ]))
  }))
  diag(ncol(pairs))[rows, ]
}
describe_gee <- function(formula, corstr, family = binomial(), has_qic = TRUE) {
  arguments <- list(formula, family, d, id = d$patient, waves = d$visit, corstr = corstr,
    control = geese.control(epsilon = 1e-12, maxit = 100))
  if (corstr == "unstructured") arguments <- modifyList(arguments, list(corstr = "userdefined", zcor = build_pair_design(), waves = NULL))
  fit <- do.call(geeglm, arguments)
  summarize_estimates(coef(fit), vcov(fit), naive_bse = sqrt(diag(fit$geese$vbeta.naiv)), correlation = I(unname(fit$geese$alpha)),
    dispersion = unname(fit$geese$gamma), qic = if (has_qic) unname(QIC(fit)["QIC"]) else NA)
}
exact <- glm.control(epsilon = 1e-14, maxit = 100)
ordinary <- glm(y ~ arm + x, binomial, d, control = exact)
ordinary <- update(ordinary, start = coef(ordinary))
describe_jackknife <- function(refit) {
  shifts <- sapply(unique(d$clinic), function(clinic) refit(d[d$clinic != clinic, ]) - refit(d))
  summarize_estimates(refit(d), tcrossprod(shifts) * (ncol(shifts) - 1) / ncol(shifts))
}

reference_values <- list(
  laplace = list(
    intercept = describe_tmb(y ~ arm + x + (1 | patient)),
    slope = describe_tmb(y ~ arm + x + (1 + x | patient)),
    uncorrelated = describe_tmb(y ~ arm + x + (1 + x || patient)),
    slope_only = describe_tmb(y ~ arm + (0 + x | patient)),
    nested = describe_tmb(y ~ arm + x + (1 | clinic / bed)),
    nested_trials = describe_tmb(cbind(events, size - events) ~ arm + x + (1 | clinic / bed / visit)),
    crossed = describe_tmb(y ~ arm + x + (1 | patient) + (1 | rater)),
    three_terms = describe_tmb(cbind(events, size - events) ~ arm + x + (x | patient) + (1 | clinic) + (1 | rater)),
    probit = describe_tmb(y ~ arm + x + (1 | patient) + (1 | rater), binomial("probit")),
    cloglog = describe_tmb(y ~ arm + x + (1 | patient) + (1 | rater), binomial("cloglog")),
    poisson = describe_tmb(count ~ arm + x + offset(log(size)) + (x | patient), poisson())
  ),
  lme4 = list(
    three_nodes = describe_lme4(y ~ arm + x + (1 | patient), 3),
    logit = describe_lme4(y ~ arm + x + (1 | patient), 25),
    trials = describe_lme4(cbind(events, size - events) ~ arm + x + (1 | patient), 25),
    poisson = describe_lme4(count ~ arm + x + offset(log(size)) + (1 | patient), 25, poisson()),
    crossed_slope = describe_lme4(y ~ arm + x + (x | patient) + (1 | rater), 1)
  ),
  gee = list(
    independence = describe_gee(y ~ arm + x, "independence"),
    exchangeable = describe_gee(y ~ arm + x, "exchangeable"),
    ar1 = describe_gee(y ~ arm + x, "ar1"),
    unstructured = describe_gee(y ~ arm + x, "unstructured"),
    probit = describe_gee(y ~ arm + x, "exchangeable", binomial("probit")),
    poisson = describe_gee(count ~ arm + x + offset(log(size)), "ar1", poisson()),
    trials = describe_gee(cbind(events, size - events) ~ arm + x, "exchangeable", has_qic = FALSE),
    trials_ar1 = describe_gee(cbind(events, size - events) ~ arm + x, "ar1", has_qic = FALSE)
  ),
  two_way = summarize_estimates(coef(ordinary), vcovCL(ordinary, ~ clinic + rater, type = "HC1", multi0 = FALSE)),
  jackknife = list(
    logit = describe_jackknife(function(rows) coef(glm(y ~ arm + x, binomial, rows, control = exact))),
    poisson = describe_jackknife(function(rows) coef(glm(count ~ arm + x, poisson, rows, control = exact))),
    linear = describe_jackknife(function(rows) coef(lm(count ~ arm + x, rows))),
    gee = describe_jackknife(function(rows) coef(geeglm(y ~ arm + x, binomial, rows, id = clinic,
      corstr = "exchangeable", control = geese.control(epsilon = 1e-12, maxit = 100))))
  )
)
jsonlite::write_json(reference_values, "tests/reference/clustered.json", digits = I(10), auto_unbox = TRUE, na = "null")
