"""The random choices of one case."""

import random

import numpy as np


class Chance(random.Random):
    """Python's generator for choices, with NumPy's for arrays, both from one seed."""

    def __init__(self, seed):
        super().__init__(seed)
        self.arrays = np.random.default_rng(seed)

    def maybe(self, probability):
        return self.random() < probability

    def one(self, *options):
        return self.choice(options)

    def some(self, options, count):
        options = list(options)
        return self.sample(options, min(count, len(options)))

    def random_state(self):
        """An estimator's `random_state`. Never None, with which scikit-learn would not repeat."""
        seed = self.randrange(100)
        return np.random.RandomState(seed) if self.maybe(0.2) else seed
