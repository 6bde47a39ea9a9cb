"""The mathematics behind BoltzmannClassifier. All units are -1 or +1, at T = 1."""
