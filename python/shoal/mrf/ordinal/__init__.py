"""`OrdinalModel`, the estimator for answers on ordered scales."""
