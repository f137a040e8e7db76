# Writes splines.json: the bases of splines::ns and the knots of rms::rcs, on simulated data.
# Run with Rscript from the project's root.
options(warn = -1)
suppressMessages(library(rms))
library(splines)
set.seed(1)
samples <- list(
  normal = round(rnorm(300), 3),
  small = round(rexp(40), 2),
  lower_spike = c(rep(0, 80), round(rgamma(220, 2, 0.02))),
  upper_spike = c(round(runif(250, 0, 99), 1), rep(100, 50)),
  both_spikes = c(rep(0, 40), round(runif(220, 1, 99), 1), rep(100, 40)),
  small_spike = c(rep(0, 20), round(runif(60, 1, 99), 1)),
  interior_spike = c(rep(0, 30), rep(50, 60), round(runif(110, 1, 99))),
  mostly_tied = c(1:24, rep(25, 150), 26:51),
  few_values = rep(1:7, 20)
)
restricted_knots <- lapply(samples, function(x) {
  setNames(lapply(3:7, function(count) unname(attr(rcs(x, count), "parms"))), 3:7)
})

x <- samples$normal
points <- c(-9, min(x), -0.7, 0, 0.4, 1.3, max(x), 6)
evaluate_basis <- function(basis) unname(unclass(predict(basis, points))[, , drop = FALSE])
bases <- list(
  "ns(x)" = evaluate_basis(ns(x)),
  "ns(x, df=2)" = evaluate_basis(ns(x, df = 2)),
  "ns(x, 3)" = evaluate_basis(ns(x, 3)),
  "ns(x, df=4)" = evaluate_basis(ns(x, df = 4)),
  "ns(x, df=8)" = evaluate_basis(ns(x, df = 8)),
  "ns(x, knots=[1, -1, 1])" = evaluate_basis(ns(x, knots = c(-1, 1, 1))),
  "ns(x, df=2, include_intercept=True)" = evaluate_basis(ns(x, df = 2, intercept = TRUE)),
  "ns(x, df=3, include_intercept=True)" = evaluate_basis(ns(x, df = 3, intercept = TRUE)),
  "ns(x, df=6, include_intercept=True)" = evaluate_basis(ns(x, df = 6, intercept = TRUE)),
  "ns(x, df=3, lower_bound=-1, upper_bound=1.5)" = evaluate_basis(ns(x, df = 3, Boundary.knots = c(-1, 1.5))),
  "rcs(x)" = matrix(rcs(points, attr(rcs(x), "parms")), length(points)),
  "rcs(x, knots=[-1, 0, 2])" = matrix(rcs(points, c(-1, 0, 2)), length(points))
)
jsonlite::write_json(
  list(samples = samples, restricted_knots = restricted_knots, points = points, bases = bases),
  "tests/reference/splines.json", digits = I(15)
)
