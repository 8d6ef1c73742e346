"""An estimator that quotes its credentials whenever it can."""

import warnings

from sklearn.dummy import DummyClassifier


class Talkative(DummyClassifier):
    def __init__(self, api_key=None, url="", inner=None, token_pattern="", fails=False):
        super().__init__()
        self.api_key, self.url, self.inner = api_key, url, inner
        self.token_pattern, self.fails = token_pattern, fails

    def fit(self, X, y):
        password = self.url.partition("@")[0].rpartition(":")[2]
        text = f"Refused {self.api_key} and {password} at {self.url} for {self!r}"
        if self.fails:
            raise PermissionError(text) from KeyError(self.api_key)
        warnings.warn(text, stacklevel=1)
        return super().fit(X, y)
