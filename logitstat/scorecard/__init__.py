"""Credit scorecards: candidate variables, bin tables, points, reason codes and stability."""
