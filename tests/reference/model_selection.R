# Writes model_selection.json: penalized fits from glmnet, and stepwise selection from step.
source("tests/reference/common.R")
load_packages("glmnet")
cases$v <- cases$u / sqrt(mean((cases$u - mean(cases$u))^2))  # glmnet's Gaussian penalty assumes unit variance
cases$constant <- 1; cases$duplicate <- cases$x; cases$split <- 1 * (cases$x > 0)
summarize_glmnet_fit <- function(formula, l1_ratio, strength, row_count = 200, keywords = list(), with_cv = FALSE) {
  data <- cases[seq_len(row_count), ]; frame <- model.frame(as.formula(gsub("**", "^", formula, fixed = TRUE)), data)
  x <- model.matrix(attr(frame, "terms"), frame)[, -1]; y <- model.response(frame); is_linear <- startsWith(formula, "v")
  weights <- c(keywords$freq_weights, keywords$sampling_weights)
  arguments <- list(x, y, family = if (is_linear) "gaussian" else "binomial", alpha = l1_ratio, thresh = 1e-22, maxit = 1e7,
                weights = if (length(weights)) data[[weights]], offset = if (length(keywords$offset)) data$off)
  model <- do.call(glmnet, c(arguments, list(lambda = strength * c(8, 4, 2, 1))))
  result <- list(formula = formula, l1_ratio = l1_ratio, strength = strength, row_count = row_count, keywords = keywords, params = to_named_list(coef(model)[, 4]))
  if (with_cv) {
    cv <- do.call(cv.glmnet, c(arguments, list(foldid = data$fold, lambda = do.call(glmnet, arguments)$lambda)))
    result$cv <- list(curve = unname(cbind(cv$lambda, cv$cvm, cv$cvsd)), lambda_min = cv$lambda.min, lambda_1se = cv$lambda.1se)
  }
  result
}
predictors <- "~ grp + x + z + fico + amt + age"
penalized <- list(
  lasso = summarize_glmnet_fit(paste("y", predictors), 1, 0.02, with_cv = TRUE), ridge = summarize_glmnet_fit(paste("y", predictors), 0, 0.1), elastic_net = summarize_glmnet_fit(paste("y", predictors), 0.4, 0.03, with_cv = TRUE),
  linear = summarize_glmnet_fit(paste("v", predictors), 1, 0.05, with_cv = TRUE), linear_elastic_net = summarize_glmnet_fit(paste("v", predictors), 0.5, 0.05), linear_ridge = summarize_glmnet_fit(paste("v", predictors), 0, 0.5),
  freq = summarize_glmnet_fit(paste("y", predictors), 1, 0.02, keywords = list(freq_weights = "w"), with_cv = TRUE),
  sampling = summarize_glmnet_fit(paste("y", predictors), 0.5, 0.02, keywords = list(sampling_weights = "sw")),
  offset = summarize_glmnet_fit(paste("y", predictors), 1, 0.02, keywords = list(offset = "off"), with_cv = TRUE),
  wide = summarize_glmnet_fit("y ~ (x + z + fico + amt + age + off)**2", 0.7, 0.05, row_count = 15),
  constant_and_duplicate = summarize_glmnet_fit("y ~ x + constant + duplicate + z", 0.5, 0.02), separated = summarize_glmnet_fit("split ~ x + z", 1, 0.01)
)

summarize_step <- function(formula, criterion, direction, keep = "1", weights = NULL) {
  rows <- if (is.null(weights)) cases else expanded_cases
  upper <- as.formula(formula); lower <- update(upper, paste(". ~", keep)); is_linear <- startsWith(formula, "u")
  initial <- if (direction == "forward") lower else upper
  initial <- if (is_linear) do.call(lm, list(initial, rows)) else do.call(glm, list(initial, binomial, rows, control = strict_control))
  model <- step(initial, list(lower = lower, upper = upper), direction = direction, k = if (criterion == "aic") 2 else log(nrow(rows)), trace = 0)
  list(formula = formula, criterion = criterion, direction = direction, keep = I(setdiff(keep, "1")), freq_weights = weights,
       terms = I(labels(terms(model))), changes = I(model$anova$AIC - model$anova$AIC[1]), deviance = deviance(model))
}
selected <- list()
for (outcome in c("y", "yq", "u")) for (criterion in c("aic", "bic")) for (direction in c("both", "backward", "forward"))
  selected[[length(selected) + 1]] <- summarize_step(paste(outcome, "~ grp * x + z * age + fico + amt + x:z"), criterion, direction)
selected <- c(selected, list(summarize_step("y ~ grp * x + z * age + fico + amt", "bic", "both", keep = "age"),
                             summarize_step("y ~ grp * x + z * age + fico + amt", "bic", "both", weights = "w")))
write_fixture(list(penalized = penalized, selected = selected), "model_selection")
