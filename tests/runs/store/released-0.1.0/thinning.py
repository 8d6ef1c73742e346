class EveryOther:
    def fit_resample(self, X, y):
        return X[::2], y[::2]
