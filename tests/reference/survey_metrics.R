# Design-based standard errors of performance measures, from the package survey, on the sample of survey.R.
source("tests/reference/common.R")
load_packages("survey")
rows <- read.csv("tests/cases/survey.csv")

compute_weighted_auc <- function(weights, data) {
  is_event <- data$y == 1
  kernel <- (sign(outer(data$log_odds[is_event], data$log_odds[!is_event], "-")) + 1) / 2
  drop(weights[is_event] %*% kernel %*% weights[!is_event]) / sum(weights[is_event]) / sum(weights[!is_event])
}
# The influence of a row is the derivative by its weight, here by a complex step.
compute_auc_influence <- function(data) {
  sapply(seq_len(nrow(data)), function(row) {
    Im(compute_weighted_auc(data$w + 1e-20i * (seq_len(nrow(data)) == row), data)) / 1e-20
  })
}

is_complete <- !is.na(rows$x)
model <- fit_svyglm(y ~ grp + x, svydesign(~1, weights = ~w, data = rows[is_complete, ]))
rows[is_complete, "log_odds"] <- model$linear.predictors
rows[is_complete, "influence"] <- compute_auc_influence(rows[is_complete, ])
rows$squared_error <- (rows$y - plogis(rows$log_odds))^2

summarize_design <- function(design) {
  domain <- subset(design, !is.na(x))
  list(df = degf(design), std_errors = lapply(list(
    auc = SE(svytotal(~influence, domain)),
    brier = SE(svymean(~squared_error, domain)),
    base_rate = SE(svymean(~y, domain)),
    sensitivity = SE(svymean(~I(1 * (log_odds >= 0)), subset(domain, y == 1))),
    calibration_intercept = SE(fit_svyglm(y ~ offset(log_odds), domain)),
    calibration_slope = SE(fit_svyglm(y ~ log_odds, domain))[2]
  ), as.numeric))
}

full <- svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = rows)
write_fixture(list(
  linearized = lapply(list(
    weights = svydesign(~1, weights = ~w, data = rows[is_complete, ]),
    clusters = svydesign(~unit, weights = ~w, data = rows),
    strata_fpc = svydesign(~1, strata = ~stratum, weights = ~w, fpc = ~row_total, data = rows),
    full = full,
    full_fpc = svydesign(~psu, strata = ~stratum, weights = ~w, fpc = ~psu_total, nest = TRUE, data = rows)
  ), summarize_design),
  jackknife_auc_error = as.numeric(SE(withReplicates(
    subset(as.svrepdesign(full, "JKn", mse = TRUE), !is.na(x)), compute_weighted_auc
  )))
), "survey_metrics")
