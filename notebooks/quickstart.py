"""Which loans get an interest rate of 12% or less? A first fit, on simulated data."""

import logitstat as ls

loans = ls.datasets.load("loans")
result = ls.Logit("TF ~ FICO + Amount", loans).fit()
steps = {"FICO": 10, "Amount": 1000}

print(result.summary(), end="\n\n")
print("Odds ratios, per 10 points of FICO and per 1,000 dollars:")
print(result.odds_ratios(per=steps).round(3), end="\n\n")
print(result.interpret(per=steps), end="\n\n")

probability = result.predict({"FICO": 720, "Amount": 10_000}).item()
print(f"With a FICO of 720, a loan of 10,000 dollars gets such a rate with probability {probability:.2f}.")
