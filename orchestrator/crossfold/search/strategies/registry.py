"""The method for each `search.kind`."""

from crossfold.models.space import SearchSpace
from crossfold.search.strategies.exhaustive import Exhaustive
from crossfold.search.strategies.halving import HalvingParameter, HalvingRows
from crossfold.search.strategies.race import Race
from crossfold.search.strategies.state import Strategy
from crossfold.search.strategies.tpe import Tpe


def strategy_for(space: SearchSpace) -> Strategy:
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
