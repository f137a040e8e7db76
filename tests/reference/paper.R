# Subgroups, additive interaction and Table 1, from base R and the package survey.
source("tests/reference/common.R")
load_packages("survey")
rows <- read.csv("tests/cases/survey.csv")
rows$x[is.na(rows$x)] <- 0
rows$untied <- rows$age + seq_len(nrow(rows)) / 1000  # svyranktest depends on the order of tied rows
rows$old <- as.integer(rows$age > 50)
rows$high <- as.integer(rows$x > 0.5)
rows$partial <- ifelse(seq_len(nrow(rows)) %% 7 == 0, NA, rows$grp)
design <- svydesign(~psu, strata = ~stratum, weights = ~w, data = rows, nest = TRUE)
control <- glm.control(epsilon = 1e-14, maxit = 100)

# The nested parameterization has one coefficient for each subgroup.
list_slopes <- function(fit) {
  is_slope <- grepl(":high", names(coef(fit)))
  list(estimate = unname(coef(fit)[is_slope]), std_error = unname(sqrt(diag(vcov(fit)))[is_slope]))
}
crossed <- glm(y ~ grp * high + age, binomial, rows, control = control)
subgroups <- c(
  list_slopes(glm(y ~ grp + grp:high + age, binomial, rows, control = control)),
  wald = regTermTest(crossed, ~ grp:high, df = Inf)$p,
  lr = drop1(crossed, test = "LRT")["grp:high", "Pr(>Chi)"]
)
survey_subgroups <- list_slopes(
  svyglm(y ~ partial + partial:high + age, design, family = quasibinomial, control = control)
)

# svycontrast differentiates each expression symbolically.
fit <- glm(y ~ high * old + grp, binomial, rows, control = control)
terms <- c("high", "old", "high:old")
slopes <- structure(setNames(coef(fit)[terms], c("a", "b", "d")), var = vcov(fit)[terms, terms], class = "svystat")
indices <- svycontrast(slopes, list(
  multiplicative = quote(exp(d)),
  reri = quote(exp(a + b + d) - exp(a) - exp(b) + 1),
  ap = quote((exp(a + b + d) - exp(a) - exp(b) + 1) / exp(a + b + d)),
  synergy = quote((exp(a + b + d) - 1) / (exp(a) + exp(b) - 2))
))

compute_smd <- function(means, variances) abs(diff(means)) / sqrt(mean(variances))
shares <- prop.table(table(rows$y, rows$grp), 1)[, -1]
covariance <- (diag(colSums(shares)) - crossprod(shares)) / 2
difference <- shares[1, ] - shares[2, ]
events <- subset(design, y == 1)
sample <- list(
  quartiles = unname(quantile(rows$x[rows$y == 1])[2:4]),
  smd = c(compute_smd(tapply(rows$x, rows$y, mean), tapply(rows$x, rows$y, var)),
          sqrt(difference %*% solve(covariance, difference))),
  rank = kruskal.test(age ~ grp, rows)$p.value,
  welch = oneway.test(age ~ grp, rows)$p.value,
  fisher = fisher.test(rows$y[1:60], rows$age[1:60] %/% 15)$p.value,
  pearson = chisq.test(rows$y, rows$grp, correct = FALSE)$p.value
)
survey_sample <- list(
  quartiles = unname(coef(svyquantile(~x, events, c(0.25, 0.5, 0.75)))),
  moments = unname(c(coef(svymean(~x, events)), sqrt(coef(svyvar(~x, events))))),
  proportions = unname(coef(svymean(~grp, events))),
  mean_t = unname(svyttest(untied ~ y, design)$statistic),
  rank_t = unname(svyranktest(untied ~ y, design)$statistic),
  df = degf(design),
  rao_scott = unname(svychisq(~ y + grp, design)$p.value)
)
interaction <- list(estimate = unname(coef(indices)), std_error = unname(SE(indices)))
jsonlite::write_json(
  mget(c("subgroups", "survey_subgroups", "interaction", "sample", "survey_sample")),
  "tests/reference/paper.json", digits = NA, auto_unbox = TRUE
)
