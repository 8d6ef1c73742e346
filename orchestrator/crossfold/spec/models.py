"""Builds the search that a spec describes for a data set."""

from collections.abc import Mapping, Sequence

from crossfold.data.dataset import Dataset
from crossfold.errors import InputError, suggest
from crossfold.spec.assembly import assemble
from crossfold.spec.encoding import listed
from crossfold.spec.limits import check_size
from crossfold.spec.schema import Spec
from crossfold.spec.selection import select_models
from crossfold.spec.space import Grid, SearchSpace
from crossfold.spec.variants import expand


def build_search(spec: Spec, dataset: Dataset) -> SearchSpace:
    selection = select_models(spec, dataset)
    grids: dict[str, list[Grid]] = {}
    treated: dict[str, dict[str, None]] = {}
    for name, written in selection.models.items():
        grids[name] = []
        for variant in expand(written, ("models", name), exhaustive=not spec.search.draws):
            made = assemble(name, written, variant, dataset, selection.columns, spec.seed)
            grids[name].append(Grid(made.model, variant.dimensions, made.real_names, variant.shown))
            for note in made.notes:
                treated.setdefault(note, {})[name] = None
    notes = [
        f"Left out as {reason}: {listed(names)}." for reason, names in selection.left_out.items()
    ]
    for note, names in treated.items():
        notes.append(
            f"{note}." if len(names) == len(grids) else f"{note} (for {listed([*names])})."
        )
    space = SearchSpace(grids, spec.search, spec.seed, tuple(notes), selection.ids)
    check_size(space.size, 1)
    _check_simplest(spec.simplest, grids)
    return space


def _check_simplest(order: Sequence[str], grids: Mapping[str, Sequence[Grid]]) -> None:
    names = [name for own in grids.values() for g in own for name in [*g.dimensions, *g.fixed]]
    valid = dict.fromkeys(["model", *names, *(name.rpartition("__")[2] for name in names)])
    for at, entry in enumerate(order):
        if (name := entry.removeprefix("-")) not in valid:
            hint = suggest(name, valid)
            raise InputError(f"No model searches over {name!r}.", ("simplest", at), fix=hint)
