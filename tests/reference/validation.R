# Writes validation.json: Rscript tests/reference/validation.R, from the project's root. The data is simulated.
source("tests/reference/common.R")
load_packages("rms", "pROC", "sandwich", "survey")
cases$p <- plogis(0.9 * cases$x + 0.3 * cases$z - 0.3)  # miscalibrated predictions
cases$log_odds <- qlogis(cases$p)
threshold <- 0.4
is_predicted <- cases$p >= threshold

get_wilson_interval <- function(is_success) {
  c(mean(is_success), prop.test(sum(is_success), length(is_success), correct = FALSE)$conf.int)
}
get_wald_interval <- function(estimate, variance, critical_value = qnorm(0.975)) {
  unname(estimate + c(0, -1, 1) * critical_value * sqrt(variance))
}
line <- fit_glm(y ~ log_odds)
shift <- fit_glm(y ~ offset(log_odds))
squared_errors <- (cases$y - cases$p)^2
metrics <- with(cases, list(
  base_rate = get_wilson_interval(y == 1),
  auc = as.numeric(ci.auc(roc(y, p, levels = 0:1, direction = "<")))[c(2, 1, 3)],
  brier = get_wald_interval(mean(squared_errors), var(squared_errors) / length(y)),
  observed_expected_ratio = exp(get_wald_interval(log(sum(y) / sum(p)), (1 - mean(y)) / sum(y))),
  calibration_intercept = get_wald_interval(coef(shift), vcov(shift)[1, 1]),
  calibration_slope = get_wald_interval(coef(line)[2], vcov(line)[2, 2]),
  sensitivity = get_wilson_interval(is_predicted[y == 1]),
  specificity = get_wilson_interval(!is_predicted[y == 0]),
  ppv = get_wilson_interval(y[is_predicted] == 1),
  npv = get_wilson_interval(y[!is_predicted] == 0),
  accuracy = get_wilson_interval(is_predicted == y)
))

cluster_critical_value <- qt(0.975, length(unique(cases$cl)) - 1)
get_cluster_covariance <- function(fit) vcovCL(fit, cluster = cases$cl, type = "HC0")
brier <- svymean(~squared_errors, svydesign(~cl, data = cbind(cases, squared_errors)))
clustered_metrics <- list(
  brier = get_wald_interval(coef(brier), vcov(brier)[1, 1], cluster_critical_value),
  calibration_intercept = get_wald_interval(coef(shift), get_cluster_covariance(shift)[1, 1], cluster_critical_value),
  calibration_slope = get_wald_interval(coef(line)[2], get_cluster_covariance(line)[2, 2], cluster_critical_value)
)

knots <- quantile(cases$log_odds, c(0.1, 0.5, 0.9))
spline <- fit_glm(y ~ rcspline.eval(log_odds, knots, inclx = TRUE))
ends <- quantile(cases$log_odds, c(0.001, 0.999))
curve <- predict(spline, data.frame(log_odds = ends), se.fit = TRUE)

edges <- c(0, 0.2, 0.5, 1)
grades <- lapply(split(cases, cut(cases$p, edges, right = FALSE)), function(grade) {
  event_count <- sum(grade$y)
  test <- function(alternative) binom.test(event_count, nrow(grade), mean(grade$p), alternative)$p.value
  get_effective_size <- function(design) {
    rate <- svymean(~y, design)
    unname(coef(rate) * (1 - coef(rate)) / vcov(rate)[1, 1])
  }
  list(
    greater = test("greater"), less = test("less"),
    jeffreys = pbeta(mean(grade$p), event_count + 0.5, nrow(grade) - event_count + 0.5),
    weighted_size = get_effective_size(svydesign(~1, weights = ~sw, data = grade)),
    clustered_size = min(nrow(grade), get_effective_size(svydesign(~cl, data = grade)))
  )
})

set.seed(1)
optimism <- validate(lrm(y ~ x + z + grp + age + amt, cases, x = TRUE, y = TRUE), B = 4000)
measures <- c(gini = "Dxy", brier = "B", calibration_slope = "Slope", recalibration_intercept = "Intercept")

write_fixture(list(
  metrics = metrics,
  clustered_metrics = clustered_metrics,
  curve_ends = unname(plogis(cbind(ends, curve$fit + outer(curve$se.fit, c(0, -1, 1) * qnorm(0.975))))),
  grades = unname(grades),
  optimism = lapply(measures, function(name) unname(optimism[name, c("index.orig", "optimism")]))
), "validation")
