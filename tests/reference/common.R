# Data and functions that the other scripts share. Run each with Rscript from the project's root.
# The data is simulated. tests/r_reference.py derives the same columns.
options(warn = -1)
cases <- read.csv("tests/cases/ordinary.csv", stringsAsFactors = TRUE)
row_number <- seq_len(nrow(cases))
cases$sw <- cases$w / 3 + abs(cases$z)                              # sampling weights
cases$n <- 2 + cases$age %% 5                                       # trial counts
cases$k <- pmin(cases$n, cases$y + cases$o)                         # event counts
cases$u <- exp(0.3 * cases$x + cases$o / 4 + cases$amt / 50000)     # a continuous outcome
cases$set <- floor((row_number - 1)^0.72)                           # matched sets of unequal size
cases$setw <- 1 + cases$set %% 3                                    # a weight for each set
cases$setcl <- cases$set %/% 2                                      # clusters of sets
cases$fold <- row_number %% 5 + 1
expanded_cases <- cases[rep(row_number, cases$w), ]

load_packages <- function(...) {
  for (package in c(...)) suppressMessages(library(package, character.only = TRUE))
}

strict_control <- glm.control(epsilon = 1e-14, maxit = 100)
# glm's covariance comes from its penultimate iteration, so each fit restarts from its own optimum.
fit_to_convergence <- function(fit_function, ...) {
  arguments <- list(..., control = strict_control)
  start <- coef(do.call(fit_function, arguments))
  arguments$start <- start
  do.call(fit_function, arguments)
}
fit_glm <- function(formula, data = cases, family = binomial(), ...) fit_to_convergence(glm, formula, family, data, ...)
fit_svyglm <- function(formula, design, family = quasibinomial()) fit_to_convergence(svyglm, formula, design, family = family)

to_patsy_names <- function(names) {
  names <- gsub("grp([a-z]+)", "grp[T.\\1]", names)
  sub("(Intercept)", "Intercept", gsub("^", " ** ", names, fixed = TRUE), fixed = TRUE)
}
to_named_list <- function(values) as.list(setNames(as.vector(values), to_patsy_names(names(values))))
get_std_errors <- function(covariance) unname(sqrt(diag(covariance)))
write_fixture <- function(fixture, name) {
  jsonlite::write_json(fixture, paste0("tests/reference/", name, ".json"), digits = I(13), auto_unbox = TRUE, na = "null")
}
