# Writes firth.json: Firth's estimates, with profile intervals and likelihood-ratio tests, from logistf.
source("tests/reference/common.R")
load_packages("logistf")
firth_control <- logistf.control(maxit = 1000, lconv = 1e-12, gconv = 1e-11, xconv = 1e-11)
summarize_firth_fit <- function(formula, data) {
  model <- do.call(logistf, list(formula, data, control = firth_control, plcontrol = logistpl.control(maxit = 1000, lconv = 1e-10, xconv = 1e-10)))
  list(params = to_named_list(coef(model)), bse = get_std_errors(vcov(model)), conf_int = unname(cbind(model$ci.lower, model$ci.upper)), p = unname(model$prob),
       llf = unname(model$loglik["full"]), llr = unname(2 * (model$loglik["full"] - model$loglik["null"])))
}
trial_cases <- cases[rep(seq_len(nrow(cases)), cases$n), ]
trial_cases$y <- unlist(Map(function(k, n) rep(1:0, c(k, n - k)), cases$k, cases$n))
write_fixture(list(
  plain = summarize_firth_fit(y ~ grp + x + z, cases), freq = summarize_firth_fit(y ~ grp + x + z, expanded_cases), trials = summarize_firth_fit(y ~ grp + x + z, trial_cases),
  separated = summarize_firth_fit(y ~ grp + x, read.csv("tests/cases/all_events_level.csv"))
), "firth")
