"""Seeds the global generators for each fit, so that estimators with no seed of their own repeat."""

import copy
import pickle
import random
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle

import numpy as np
from numpy.random.mtrand import get_bit_generator, set_bit_generator

Seed = int | tuple[int, ...]
"""One number for all generators, or one each for NumPy's, Python's and PyTorch's."""

_LIMIT = 2**31


def draw_seed() -> tuple[int, ...]:
    """From each generator its own, so that it is enough to seed those that the fits use."""
    numbers = int(np.random.randint(_LIMIT)), random.randrange(_LIMIT)
    torch = sys.modules.get("torch")
    return (*numbers, int(torch.randint(_LIMIT, ()))) if torch else numbers


def seeded_by_caller() -> tuple[bool, bool, bool]:
    """For each generator, whether it is known to have been given a seed. Python's never tells."""
    torch = sys.modules.get("torch")
    # `np.random.seed` drops NumPy's first entropy. PyTorch starts from a huge seed.
    numpy = get_bit_generator().seed_seq is None
    return numpy, False, bool(torch and torch.initial_seed() < 2**32)


def seed_for(seed: Seed, fold: int, fit: str) -> Iterator[int]:
    """The numbers for one fit, in the order of the generators."""
    numbers = cycle([seed] if isinstance(seed, int) else seed)
    return (zlib.crc32(f"{number} {fold} {fit}".encode()) for number in numbers)


def seed_generators(seed: Seed, fold: int, fit: str) -> None:
    numbers = seed_for(seed, fold, fit)
    np.random.seed(next(numbers))
    random.seed(next(numbers))
    if torch := sys.modules.get("torch"):
        torch.manual_seed(next(numbers))


def generator_states() -> object:
    """A value that changes whenever something draws from a global generator."""
    torch = sys.modules.get("torch")
    numpy = pickle.dumps(np.random.get_state(legacy=False))
    return numpy, random.getstate(), torch and torch.get_rng_state().numpy().tobytes()


@contextmanager
def generators_kept() -> Iterator[None]:
    """Leave the global generators as they were found."""
    with ExitStack() as restore:
        restore.callback(np.random.set_state, np.random.get_state(legacy=False))
        # A copy is seeded, as no state would undo that for `seeded_by_caller`.
        restore.callback(set_bit_generator, original := get_bit_generator())
        set_bit_generator(copy.deepcopy(original))
        restore.callback(random.setstate, random.getstate())
        if torch := sys.modules.get("torch"):
            restore.callback(torch.set_rng_state, torch.get_rng_state())
            if torch.cuda.is_initialized():
                restore.callback(torch.cuda.set_rng_state_all, torch.cuda.get_rng_state_all())
        yield
