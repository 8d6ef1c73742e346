"""The method for each `search.kind`."""

from crossfold.spec.space import SearchSpace
from crossfold.strategies.contest import Method
from crossfold.strategies.exhaustive import Exhaustive
from crossfold.strategies.halving import HalvingParameter, HalvingRows
from crossfold.strategies.race import Race
from crossfold.strategies.tpe import Tpe


def method_for(space: SearchSpace) -> Method:
    match space.options.kind, space.options.resource:
        case "race", _:
            return Race()
        case "halving", "rows":
            return HalvingRows()
        case "halving", parameter:
            return HalvingParameter(parameter, space.models)
        case "tpe", _:
            return Tpe(space)
    return Exhaustive()
