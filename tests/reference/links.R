# Reference fits for each link. Run with Rscript from the project's root. The data is simulated.
data <- read.csv("tests/cases/ordinary.csv", stringsAsFactors = TRUE)
data$n <- 6 + data$age %% 5
data$k <- data$y + data$o
data$off <- data$off / 20
data$sw <- data$w / 3 + abs(data$z)
control <- glm.control(epsilon = 1e-15, maxit = 500)

# glm's covariance comes from the iteration before its last, so fit again from the optimum.
fit_glm <- function(formula, family, start) {
  for (run in 1:4) start <- coef(glm(formula, family, data, start = start, control = control))
  glm(formula, family, data, start = start, control = control)
}

summarize_fit <- function(model) {
  get_errors <- function(covariance) unname(sqrt(diag(covariance)))
  design <- survey::svydesign(~cl, weights = ~sw, data = data)
  arguments <- list(formula(model), design, family = family(model), start = coef(model), control = control)
  for (run in 1:4) {
    weighted <- suppressWarnings(do.call(survey::svyglm, arguments))
    arguments$start <- coef(weighted)
  }
  list(
    params = unname(coef(model)), llf = as.numeric(logLik(model)), aic = AIC(model), deviance = deviance(model),
    null_deviance = model$null.deviance, nonrobust = get_errors(vcov(model)),
    HC0 = get_errors(sandwich::vcovHC(model, "HC0")), HC3 = get_errors(sandwich::vcovHC(model, "HC3")),
    cluster = get_errors(sandwich::vcovCL(model, cluster = data$cl, type = "HC1")),
    pearson = unname(residuals(model, "pearson"))[1:5], resid_dev = unname(residuals(model))[1:5],
    leverage = unname(hatvalues(model))[1:5], cooks_d = unname(cooks.distance(model))[1:5],
    predicted_se = unname(predict(model, type = "response", se.fit = TRUE)$se.fit)[1:5],
    weighted_params = unname(coef(weighted)), weighted_errors = get_errors(vcov(weighted))
  )
}

reference <- list()
for (link in c("probit", "cloglog", "log", "identity")) {
  family <- binomial(link)
  start <- c(family$linkfun(0.35), 0, 0, 0, 0)
  reference[[link]] <- summarize_fit(fit_glm(y ~ grp + z + age + offset(off), family, start))
  reference[[paste(link, "trials")]] <- summarize_fit(
    fit_glm(cbind(k, n - k) ~ grp + z + age + offset(off), family, start)
  )
}
reference$poisson <- summarize_fit(fit_glm(k ~ grp + z + age + offset(off), poisson(), NULL))
reference[["poisson binary"]] <- summarize_fit(fit_glm(y ~ grp + z + age + offset(off), poisson(), NULL))
jsonlite::write_json(reference, "tests/reference/links.json", digits = I(13), auto_unbox = TRUE)
