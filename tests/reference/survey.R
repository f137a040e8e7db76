# Survey designs, from the package survey. Writes the simulated sample too.
source("tests/reference/common.R")
load_packages("survey")
set.seed(15)

# 8 strata. `psu` restarts in each stratum; `pair` splits each stratum in two, for half-sample methods.
stratum <- rep(1:8, times = c(40, 60, 50, 36, 48, 64, 42, 60))
row_count <- length(stratum)
psu <- ave(stratum, stratum, FUN = function(rows) sort(rep_len(1:(2 + rows[1] %% 3), length(rows))))
effect <- rnorm(100, sd = 0.4)[stratum * 10 + psu] + stratum / 8
rows <- data.frame(
  stratum, psu, pair = 1 + (psu > 1), unit = stratum * 10 + psu,
  w = round(exp(rnorm(row_count, stratum / 5, 0.4)) * 50, 1),
  psu_total = 4 + stratum %% 4 * 3, row_total = 70 + 20 * stratum,
  x = round(rnorm(row_count) + effect, 3), age = sample(20:85, row_count, TRUE),
  grp = sample(c("east", "north", "west"), row_count, TRUE)
)
eta <- with(rows, -1.2 + 0.6 * x + 0.5 * (grp == "west") + effect)
rows$y <- rbinom(row_count, 1, plogis(eta))
rows$u <- round(eta + rnorm(row_count), 3)
rows$count <- rpois(row_count, exp(eta / 2))
rows$o <- findInterval(eta + rlogis(row_count), c(-1, 0.5))
rows$x[seq(7, row_count, 23)] <- NA
write.csv(rows, "tests/cases/survey.csv", row.names = FALSE, quote = FALSE, na = "")

# The domain lacks all of stratum 2, and one PSU of stratum 4.
select_domain <- function(design) subset(design, age >= 45 & stratum != 2 & unit != 41)
summarize_fit <- function(design, df, outcome = "y", family = quasibinomial()) {
  formula <- as.formula(paste(outcome, "~ grp + x"))
  model <- svyglm(formula, design, family = family, control = strict_control)
  model <- do.call(svyglm, list(formula, design, family = family, control = strict_control, start = coef(model)))
  wald <- regTermTest(model, ~grp, df = df)
  adjusted <- wald$Ftest * (df - 1) / df
  list(
    params = unname(coef(model)), covariance = unname(unclass(vcov(model))[, ]), df = df,
    p_values = unname(summary(model, df.resid = df)$coefficients[, 4]),
    adjusted_wald = c(adjusted, pf(adjusted, 2, df - 1, lower.tail = FALSE))
  )
}
summarize_design <- function(design, ...) summarize_fit(design, degf(design), ...)

full <- svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = rows)
stratified <- svydesign(~1, strata = ~stratum, weights = ~w, fpc = ~row_total, data = rows)
weighted <- svydesign(~1, weights = ~w, data = rows)
clustered <- svydesign(~unit, weights = ~w, data = rows)
corrected <- svydesign(~psu, strata = ~stratum, weights = ~w, fpc = ~psu_total, nest = TRUE, data = rows)
# Stata's degrees of freedom for a domain: all PSUs of the strata that contain one of its rows.
count_domain_df <- function(ids) length(unique(ids[rows$stratum != 2])) - 7
linearized <- list(
  weights = summarize_design(weighted),
  clusters = summarize_design(clustered),
  strata = summarize_design(svydesign(~1, strata = ~stratum, weights = ~w, data = rows)),
  strata_fpc = summarize_design(stratified),
  full = summarize_design(full),
  full_fpc = summarize_design(corrected),
  weights_domain = summarize_fit(select_domain(weighted), degf(weighted)),
  strata_fpc_domain = summarize_fit(select_domain(stratified), count_domain_df(seq_len(row_count))),
  full_fpc_domain = summarize_fit(select_domain(corrected), count_domain_df(rows$unit))
)
single_rows <- transform(rows, psu = ifelse(stratum %in% c(3, 5), 1, psu))
for (policy in c("center", "certainty")) {
  options(survey.lonely.psu = c(center = "adjust", certainty = "certainty")[[policy]])
  linearized[[policy]] <- summarize_design(svydesign(~psu, strata = ~stratum, weights = ~w, nest = TRUE, data = single_rows))
}
options(survey.lonely.psu = "fail")

families <- list(
  probit = summarize_design(full, "y", quasibinomial("probit")),
  poisson = summarize_design(full, "count", quasipoisson()),
  linear = summarize_design(full, "u", gaussian())
)

paired <- svydesign(~pair, strata = ~stratum, weights = ~w, nest = TRUE, data = rows)
first_rows <- !duplicated(rows$unit)
summarize_replicates <- function(source, type, ...) {
  multipliers <- as.matrix(weights(source, "replication"))
  design <- svrepdesign(data = rows, weights = ~w, repweights = multipliers * rows$w, type = type, mse = TRUE, ...)
  mean <- svytotal(~I(age - 50), design)
  list(
    multipliers = unname(multipliers[first_rows, ]), scales = design$rscales,
    all = summarize_design(design), domain = summarize_fit(select_domain(design), degf(design)),
    total_variance = as.vector(vcov(mean))
  )
}
jackknife <- as.svrepdesign(full, "JKn")
replicated <- list(
  brr = summarize_replicates(as.svrepdesign(paired, "BRR"), "BRR"),
  fay = summarize_replicates(as.svrepdesign(paired, "Fay", fay.rho = 0.3), "Fay", rho = 0.3),
  jk1 = summarize_replicates(as.svrepdesign(clustered, "JK1"), "JK1", scale = 1 - 1 / sum(first_rows)),
  jkn = summarize_replicates(jackknife, "JKn", scale = 1, rscales = jackknife$rscales),
  bootstrap = summarize_replicates(as.svrepdesign(full, "subbootstrap", replicates = 14), "bootstrap"),
  sdr = summarize_replicates(as.svrepdesign(paired, "Fay", fay.rho = 0.5), "successive-difference")
)
write_fixture(list(
  linearized = linearized, families = families, replicated = replicated,
  mean_variance = as.vector(vcov(svymean(~age, select_domain(corrected))))
), "survey")
