# Writes evaluation.json: Rscript tests/reference/evaluation.R, from the project's root. The data is simulated.
suppressMessages(library(pROC))
set.seed(1)
row_count <- 200
x <- rnorm(row_count)
y <- rbinom(row_count, 1, plogis(1.2 * x - 0.5))
# Rounding to two decimals creates ties.
p <- pmin(pmax(round(plogis(1.6 * x + rnorm(row_count, 0, 0.5)), 2), 0.01), 0.99)
q <- pmin(pmax(round(plogis(x + rnorm(row_count)), 2), 0.01), 0.99)
w <- sample(0:4, row_count, replace = TRUE)

compute_metrics <- function(y, p, q) {
  roc_curve <- roc(y, p, levels = 0:1, direction = "<")
  test <- roc.test(roc(y, q, levels = 0:1, direction = "<"), roc_curve, method = "delong", paired = TRUE)
  strict_control <- glm.control(epsilon = 1e-14)
  group <- cut(p, quantile(p, 0:10 / 10), include.lowest = TRUE)
  observed <- rowsum(cbind(y, 1 - y), group)
  expected <- rowsum(cbind(p, 1 - p), group)
  statistic <- sum((observed - expected)^2 / expected)
  list(
    auc = as.numeric(auc(roc_curve)),
    interval = as.numeric(ci.auc(roc_curve, method = "delong"))[c(1, 3)],
    interval_80 = as.numeric(ci.auc(roc_curve, conf.level = 0.8, method = "delong"))[c(1, 3)],
    paired = unname(c(test$statistic, test$p.value)),
    ks = unname(suppressWarnings(ks.test(p[y == 1], p[y == 0], exact = FALSE))$statistic),
    slope = unname(coef(glm(y ~ qlogis(p), binomial, control = strict_control))[2]),
    intercept = unname(coef(glm(y ~ offset(qlogis(p)), binomial, control = strict_control))),
    group_rows = unname(rowSums(observed)),
    hosmer_lemeshow = c(
      statistic, nrow(observed) - 2, pchisq(statistic, nrow(observed) - 2, lower.tail = FALSE),
      max(abs(observed - expected)[, 1] / rowSums(observed))
    )
  )
}

jsonlite::write_json(
  list(
    data = list(y = y, p = p, q = q, w = w),
    plain = compute_metrics(y, p, q),
    repeated = compute_metrics(rep(y, w), rep(p, w), rep(q, w))
  ),
  "tests/reference/evaluation.json", digits = NA, auto_unbox = TRUE
)
