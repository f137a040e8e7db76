# Imputations by mice of the simulated data, and their pooled analyses.
source("tests/reference/common.R")
load_packages("mice", "mitml", "mitools", "survey", "sandwich", "nnet", "MASS")
imputation_count <- 6
data <- cases[, c("y", "x", "z", "grp", "age", "u", "o", "k")]
set.seed(1)
for (name in c("x", "grp", "y")) data[runif(nrow(data)) < plogis(-1.5 + 0.03 * (data$age - 45)), name] <- NA
imputations <- mice(data, m = imputation_count, seed = 2, printFlag = FALSE)
frames <- lapply(complete(imputations, "all"), function(frame) cbind(frame, cases[, c("cl", "sw")]))
imputed_cells <- lapply(imputations$imp[c("x", "grp", "y")], function(cells) {
  list(rows = as.integer(rownames(cells)) - 1, values = unname(lapply(cells, as.vector)))
})

fit_all <- function(formula, ...) as.mira(lapply(frames, function(frame) fit_glm(formula, frame, ...)))
describe_pool <- function(fits) {
  pooled <- pool(fits)
  table <- summary(pooled, conf.int = TRUE)
  list(
    names = to_patsy_names(as.character(table$term)), estimate = table$estimate, std_error = table$std.error,
    df = table$df, p_value = table$p.value, ci_lower = table[["2.5 %"]], fmi = pooled$pooled$fmi
  )
}
describe_d1 <- function(larger, smaller) unname(D1(larger, smaller)$result[1, 1:4])
# Pools a list of (estimates, variances), given the complete-data degrees of freedom.
pool_scalars <- function(pairs, df) {
  pooled <- lapply(seq_along(pairs[[1]][[1]]), function(index) {
    pool.scalar(sapply(pairs, \(pair) pair[[1]][index]), sapply(pairs, \(pair) pair[[2]][index]), df + 1, 1)
  })
  list(
    names = to_patsy_names(names(pairs[[1]][[1]])), estimate = unname(sapply(pooled, `[[`, "qbar")),
    std_error = sqrt(sapply(pooled, `[[`, "t")), df = sapply(pooled, `[[`, "df")
  )
}

logit <- fit_all(y ~ x + z + grp)
residual_df <- df.residual(logit$analyses[[1]])
compute_risk_difference <- function(fit) {
  designs <- lapply(c(1, 0), function(value) {
    design <- model.matrix(fit)
    design[, grep("grp", colnames(design))] <- 0
    design[, "grpwest"] <- value
    design
  })
  risks <- lapply(designs, function(design) plogis(drop(design %*% coef(fit))))
  gradients <- Map(function(design, risk) colMeans(design * risk * (1 - risk)), designs, risks)
  gradient <- gradients[[1]] - gradients[[2]]
  list(c(west = mean(risks[[1]] - risks[[2]])), drop(gradient %*% vcov(fit) %*% gradient))
}
predict_link <- function(fit) {
  prediction <- predict(fit, data.frame(x = c(-1, 2), z = 0.5, grp = "west"), se.fit = TRUE)
  list(prediction$fit, prediction$se.fit^2)
}
survey_fits <- lapply(frames, function(frame) {
  frame$stratum <- frame$cl %% 3
  fit_svyglm(y ~ x + z + grp, svydesign(~cl, strata = ~stratum, weights = ~sw, data = frame))
})
cluster_count <- length(unique(frames[[1]]$cl))

write_fixture(list(
  row_count = nrow(data), cells = imputed_cells,
  logit = describe_pool(logit),
  probit = describe_pool(fit_all(y ~ x + z + grp, family = binomial("probit"))),
  poisson = describe_pool(fit_all(k ~ x + z + grp, family = poisson())),
  linear = describe_pool(as.mira(lapply(frames, function(frame) lm(u ~ x + z + grp, frame)))),
  crude = describe_pool(fit_all(y ~ grp)),
  ordinal = describe_pool(as.mira(lapply(frames, function(frame) {
    polr(factor(o) ~ x + z, frame, Hess = TRUE, control = list(reltol = 1e-15))
  }))),
  d1_group = describe_d1(logit, fit_all(y ~ x + z)),
  d1_x = describe_d1(logit, fit_all(y ~ z + grp)),
  d1_null = describe_d1(logit, fit_all(y ~ 1)),
  risk_difference = pool_scalars(lapply(logit$analyses, compute_risk_difference), residual_df),
  prediction = pool_scalars(lapply(logit$analyses, predict_link), residual_df),
  clustered = pool_scalars(lapply(logit$analyses, function(fit) {
    list(coef(fit), diag(vcovCL(fit, frames[[1]]$cl, type = "HC1")))
  }), cluster_count - 1),
  survey = pool_scalars(lapply(survey_fits, \(fit) list(coef(fit), diag(vcov(fit)))), cluster_count - 3)
), "imputation")
