"""The compiled loops that grow a tree and send rows down it.

scikit-learn sorts a node's rows by each column that it draws. Here the rows are added into one bin
per rank, and a bitmap gives the occupied bins in order. Rows with a column's common value are never
added: their bin is what the others leave of the node's total.

Weights and targets are whole numbers, so every sum is exact in any order. The rest follows
scikit-learn: the same random numbers, the same arithmetic for a score, and the first of equal
scores wins. A quicker formula only rules out splits that are clearly worse than the best so far.

The *sums* of some rows are an integer array. The first holds their weight above their number. With
two classes or a regression, the second is the weighted sum of their targets. With more classes, a
weight for each follows.

This is one file because Numba's cache notices changes only in the file of the function called.
"""

# Numba checks the types here, and its arrays and intrinsics are not what mypy takes them for.
# mypy: disable-error-code="no-any-return, assignment, call-arg, call-overload"

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from crossfold_workers.shortcuts.models.ranked.columns import ABSENT, Columns
from crossfold_workers.shortcuts.models.ranked.layout import (
    ENTROPY,
    GINI,
    LEAF,
    SQUARED_ERROR,
    Bag,
    Bins,
    Nodes,
    Rows,
    Rules,
)

EPSILON = float(np.finfo(np.float64).eps)
NEAR = np.float32(1e-7)
"""scikit-learn does not split between values this close."""
SLACK = 1e-11
"""Far more than rounding can put between the quick formula and the exact one, relatively."""
LARGEST_DRAW = 2**31 - 1
COUNT = 2**32 - 1

# Nothing here allocates, so reference counts (`_nrt`) would only cost time.
_OPTIONS: Any = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_inner: Callable[[Any], Any] = njit(**_OPTIONS, no_cpython_wrapper=True, forceinline=True)
_at = np.uint64  # An unsigned index needs no check for counting from the end.


def _entry(function: Any) -> Any:
    compiled = njit(**_OPTIONS, nogil=True)(function)
    with suppress(RuntimeError):  # No folder can be written, so each process compiles.
        compiled.enable_caching()
    return compiled


@_inner
def _advance(state: int) -> int:
    """The next state of a 32-bit xorshift generator."""
    state ^= (state << 13) & COUNT
    state ^= state >> 17
    return state ^ ((state << 5) & COUNT)


@_inner
def _gather(columns: Columns, column: Any, rows: Rows, start: int, end: int) -> int:
    """Put a node's rows that lack the common value, and their ranks, in `found`. Counts them."""
    size = end - start
    if column.common == ABSENT:
        ranks = columns.dense[column.dense]
        for i in range(size):
            row = rows.order[_at(start + i)]
            rows.found[i], rows.ranks[i] = row, ranks[row]
        return size
    if column.dense != ABSENT and size <= column.n_entries:
        return _gather_by_bits(columns, column, rows, start, end)
    if 64 * size < column.n_entries:
        return _gather_by_bisection(columns, column, rows, start, end)
    return _gather_by_entries(columns, column, rows, start, end)


# Rows are tested 64 at a time into the bits of `hits`, so that no test waits for another.


@_inner
def _gather_by_bits(columns: Columns, column: Any, rows: Rows, start: int, end: int) -> int:
    uncommon, n = columns.uncommon[column.dense], 0
    for block in range(start, end, 64):
        hits = 0
        for i in range(min(64, end - block)):
            row = rows.order[_at(block + i)]
            hits |= ((uncommon[_at(row >> 3)] >> (row & 7)) & 1) << i
        while hits:
            rows.found[_at(n)] = rows.order[_at(block + trailing_zeros(hits))]
            hits &= hits - 1
            n += 1
    ranks, has_two, other = columns.dense[column.dense], column.n_levels == 2, 1 - column.common
    for i in range(n):
        rows.ranks[i] = other if has_two else ranks[rows.found[i]]
    return n


@_inner
def _gather_by_entries(columns: Columns, column: Any, rows: Rows, start: int, end: int) -> int:
    first, n = np.int64(column.first_entry), 0
    last = first + column.n_entries
    for block in range(first, last, 64):
        hits = 0
        for i in range(min(64, last - block)):
            place = rows.place[columns.entry_rows[_at(block + i)]]
            hits |= np.int64(_at(place - start) < _at(end - start)) << i
        while hits:
            entry = _at(block + trailing_zeros(hits))
            rows.found[_at(n)] = columns.entry_rows[entry]
            rows.ranks[_at(n)] = columns.entry_ranks[entry]
            hits &= hits - 1
            n += 1
    return n


@_inner
def _gather_by_bisection(columns: Columns, column: Any, rows: Rows, start: int, end: int) -> int:
    n = 0
    for i in range(start, end):
        row = rows.order[_at(i)]
        entry = _bisect(columns.entry_rows, column.first_entry, column.n_entries, row)
        rows.found[_at(n)], rows.ranks[_at(n)] = row, columns.entry_ranks[entry]
        n += columns.entry_rows[entry] == row
    return n


@_inner
def _bisect(values: Any, first: Any, size: Any, value: Any) -> Any:
    """The position of the last of `size` ascending values up to `value`, or else `first`."""
    low, length = np.int64(first), np.int64(size)
    while length > 1:
        half = length >> 1
        low += half * (values[_at(low + half)] <= value)
        length -= half
    return _at(low)


@_inner
def _keep_far_side(columns: Columns, column: Any, threshold: float, rows: Rows, n: int) -> Any:
    """Narrow `found` to the side without the common value. Gives its size, and if it is left."""
    last = _bisect(columns.levels, column.first_level, column.n_levels, threshold)
    cut = np.uint32(np.int64(last - column.first_level) + (columns.levels[last] <= threshold))
    is_left, kept = column.common >= cut, 0
    for block in range(0, n, 64):
        hits = 0
        for i in range(min(64, n - block)):
            hits |= np.int64((rows.ranks[_at(block + i)] < cut) == is_left) << i
        while hits:
            rows.found[_at(kept)] = rows.found[_at(block + trailing_zeros(hits))]
            hits &= hits - 1
            kept += 1
    return kept, is_left


@_inner
def _divide(columns: Columns, node: Any, rows: Rows, start: int, end: int) -> Any:
    """Move one child's rows to the start of a node's. Gives their number, and if it is the left."""
    column = columns.index[node.feature]
    n = _gather(columns, column, rows, start, end)
    n, is_left = _keep_far_side(columns, column, node.threshold, rows, n)
    for i in range(n):
        row, other = rows.found[i], rows.order[_at(start + i)]
        place = rows.place[row]
        rows.order[place], rows.place[other] = other, place
        rows.order[_at(start + i)], rows.place[row] = row, start + i
    return n, is_left


@_inner
def _add_up(terms: Any, found: Any, n: int, sums: Any) -> None:
    """The sums of the first `n` of `found`."""
    tally = second = 0
    for i in range(n):
        tally += terms[found[i], 0]
        second += terms[found[i], 1]
    sums[0], sums[1] = tally, second
    if len(sums) > 2:
        for k in range(1, len(sums)):
            sums[k] = 0
        for i in range(n):
            sums[_at(1 + terms[found[i], 1])] += terms[found[i], 0] >> 32


@_inner
def _subtract(total: Any, part: Any, rest: Any) -> None:
    for k in range(len(total)):
        rest[k] = total[k] - part[k]


@_inner
def _class_weight(sums: Any, k: int) -> int:
    if len(sums) > 2:
        return sums[k + 1]
    return sums[1] if k else (sums[0] >> 32) - sums[1]


@_inner
def _impurity(criterion: int, sums: Any, squares: float) -> float:
    weight, total = float(sums[0] >> 32), 0.0
    if criterion == SQUARED_ERROR:
        mean = sums[1] / weight
        return squares / weight - mean * mean
    for k in range(max(2, len(sums) - 1)):
        part = float(_class_weight(sums, k))
        if criterion == GINI:
            total += part * part
        elif part > 0:
            total -= part / weight * (math.log(part / weight) / math.log(2.0))
    return 1.0 - total / (weight * weight) if criterion == GINI else total


@_inner
def _score(rules: Rules, left: Any, right: Any) -> float:
    """What scikit-learn compares splits by, to the last bit. -inf if a side is too small."""
    on_left, on_right = float(left[0] >> 32), float(right[0] >> 32)
    if min(left[0] & COUNT, right[0] & COUNT) < rules.leaf_rows:
        return -math.inf
    if min(on_left, on_right) < rules.leaf_weight:
        return -math.inf
    if rules.criterion == SQUARED_ERROR:
        a, b = float(left[1]), float(right[1])
        return a * a / on_left + b * b / on_right
    a, b = _impurity(rules.criterion, left, 0.0), _impurity(rules.criterion, right, 0.0)
    return -on_right * b - on_left * a


@_inner
def _fill_bins(column: Any, terms: Any, rows: Rows, n: int, total: Any, bins: Bins) -> int:
    """Add the rows found into bins, and list the occupied ranks in order. Counts those."""
    sums, width = bins.sums, len(total)
    with_common = n < total[0] & COUNT
    if with_common:
        rows.ranks[n] = column.common
        _add_up(terms, rows.found, n, sums[column.common])
        _subtract(total, sums[column.common], sums[column.common])
    for i in range(n):
        rank, tally, second = rows.ranks[i], terms[rows.found[i], 0], terms[rows.found[i], 1]
        sums[rank, 0] += tally
        if width == 2:
            sums[rank, 1] += second
        else:
            sums[rank, _at(1 + second)] += tally >> 32
    n += with_common
    occupied = 0
    if column.n_levels <= 2 * n:
        for rank in range(column.n_levels):
            bins.occupied[_at(occupied)] = rank
            occupied += sums[_at(rank), 0] != 0
        return occupied
    # A bit for each rank, and a bit for each word of those.
    for i in range(n):
        rank = np.int64(rows.ranks[i])
        bins.bits[rank >> 6] |= 1 << (rank & 63)
        bins.words[rank >> 12] |= 1 << ((rank >> 6) & 63)
    for block in range((column.n_levels + 4095) >> 12):
        words, bins.words[block] = bins.words[block], 0
        while words:
            word = _at(64 * block + trailing_zeros(words))
            bits, bins.bits[word] = bins.bits[word], 0
            words &= words - 1
            while bits:
                bins.occupied[_at(occupied)] = 64 * np.int64(word) + trailing_zeros(bits)
                occupied += 1
                bits &= bits - 1
    return occupied


@_inner
def _sweep(rules: Rules, levels: Any, bins: Bins, n: int, total: Any, best: float) -> Any:
    """Empty `n` bins in order. Gives the first best score above `best`, and its threshold.

    But for rounding, a score is `a / on_left + b / on_right - offset`, where `a` and `b` are
    squared sums. With entropy it is `a + b` less x log2 x of each side's weight.
    """
    left, right, sums, xlogx = bins.sides[0], bins.sides[1], bins.sums, bins.xlogx
    weight, whole, entropy = total[0] >> 32, total[1], rules.criterion == ENTROPY
    scale, offset = 1.0, 0.0
    if rules.criterion == GINI:
        scale, offset = (0.5, 2.0 * whole) if len(total) == 2 else (1.0, float(weight))
    bar = scale * (best + offset - SLACK * (weight + abs(best)))
    threshold, tally, second = 0.0, 0, 0
    _subtract(total, total, left)
    for i in range(n):
        rank = bins.occupied[i]
        tally += sums[rank, 0]
        sums[rank, 0] = 0
        on_left, on_right = tally >> 32, weight - (tally >> 32)
        if len(total) == 2:
            second += sums[rank, 1]
            sums[rank, 1] = 0
            if entropy:
                a = xlogx[_at(second)] + xlogx[_at(on_left - second)]
                b = xlogx[_at(whole - second)] + xlogx[_at(on_right - whole + second)]
            else:
                a, b = float(second) * second, float(whole - second) * (whole - second)
        else:
            a = b = 0.0
            for k in range(1, len(total)):
                part = left[k] + sums[rank, k]
                left[k], sums[rank, k], rest = part, 0, total[k] - part
                a += xlogx[_at(part)] if entropy else part * part
                b += xlogx[_at(rest)] if entropy else rest * rest
        if entropy:
            worse = a + b - xlogx[_at(on_left)] - xlogx[_at(on_right)] < bar
        else:
            worse = a * on_right + b * on_left < bar * (on_left * on_right)
        if worse or i == n - 1:
            continue
        below, above = levels[rank], levels[bins.occupied[i + 1]]
        left[0] = tally
        if len(total) == 2:
            left[1] = second
        _subtract(total, left, right)
        score = _score(rules, left, right)
        if score > best and above > below + NEAR:
            best, threshold = score, below / 2.0 + above / 2.0
            bar = scale * (best + offset - SLACK * (weight + abs(best)))
    return best, threshold


@_inner
def _try_column(
    rules: Rules, columns: Columns, column: Any, terms: Any, rows: Rows, n: int,
    total: Any, bins: Bins, best: float, state: int,
) -> Any:  # fmt: skip
    """Whether the column varies in the node, a score with its threshold, and the random state."""
    levels = columns.levels[column.first_level :]
    with_common = n < total[0] & COUNT
    if not rules.at_random and not (column.n_levels == 2 and with_common):
        n = _fill_bins(column, terms, rows, n, total, bins)
        varies = levels[bins.occupied[n - 1]] > levels[bins.occupied[0]] + NEAR
        score, threshold = _sweep(rules, levels, bins, n, total, best)
        return varies, score, threshold, state
    # One split to try, so no bins.
    low, high = levels[0], levels[1 % column.n_levels]
    if rules.at_random:
        lowest = highest = column.common if with_common else rows.ranks[0]
        for i in range(n):
            lowest, highest = min(lowest, rows.ranks[i]), max(highest, rows.ranks[i])
        low, high = levels[lowest], levels[highest]
    if high <= low + NEAR:
        return False, best, 0.0, state
    threshold, is_left = low / 2.0 + high / 2.0, column.common == 1
    if rules.at_random:
        state = _advance(state)
        threshold = (np.float64(high) - low) * (state & LARGEST_DRAW) / LARGEST_DRAW + low
        if threshold == high:
            threshold = np.float64(low)
        n, is_left = _keep_far_side(columns, column, threshold, rows, n)
    far, near = bins.sides[1 - is_left], bins.sides[0 + is_left]
    _add_up(terms, rows.found, n, far)
    _subtract(total, far, near)
    return True, _score(rules, bins.sides[0], bins.sides[1]), threshold, state


@_inner
def _choose_split(
    rules: Rules, columns: Columns, bag: Bag, rows: Rows, bins: Bins, waiting: Any,
    total: Any, node: Any, state: int,
) -> Any:  # fmt: skip
    """Draw columns, and note the best split in `node`. Gives the constants and the random state.

    `bag.features` starts with the columns that ancestors found constant, then those found so here,
    and ends with those tried here. Drawing a known constant uses up a draw and does nothing else.
    """
    features, known = bag.features, waiting.constants
    untried, skipped, constants, drawn, best = len(features), 0, known, 0, -math.inf
    while untried > constants and (drawn < rules.features or untried == len(features)):
        drawn += 1
        state = _advance(state)
        choices = untried - (constants - known) - skipped
        pick = skipped + np.int64(_at(state & LARGEST_DRAW) % _at(choices))
        if pick < known:
            skipped += 1
            continue
        pick += constants - known
        feature = features[_at(pick)]
        column = columns.index[feature]
        n = _gather(columns, column, rows, waiting.start, waiting.end)
        varies = False
        if n:
            varies, score, threshold, state = _try_column(
                rules, columns, column, bag.terms, rows, n, total, bins, best, state
            )
            if score > best:
                best, node.feature, node.threshold = score, feature, threshold
        untried -= varies
        to = _at(untried if varies else constants)
        constants += not varies
        features[_at(pick)], features[to] = features[to], feature
    return constants, state


@_inner
def _start(bag: Bag, rows: Rows, width: int) -> Any:
    """Set out the rows that have weight. Gives their number and their weighted squares."""
    n = squares = 0
    for row in range(len(bag.weights)):
        weight, target = bag.weights[row], bag.targets[row]
        bag.terms[row, 0] = (weight << 32) + 1
        bag.terms[row, 1] = weight * target if width == 2 else target
        squares += weight * target * target
        rows.order[_at(n)], rows.place[row] = row, n if weight else ABSENT
        n += weight != 0
    for feature in range(len(bag.features)):
        bag.features[feature] = feature
    return n, squares


@_inner
def _wait(out: Nodes, height: Any, criterion: int, fields: Any) -> None:
    """Complete the entry on the stack whose sums are already there."""
    entry = out.waiting[height]
    entry.start, entry.end, entry.depth, entry.squares = fields
    entry.impurity = _impurity(criterion, out.waiting_sums[height], float(entry.squares))


@_entry
def grow(
    rules: Rules, state: int, columns: Columns, bag: Bag, rows: Rows, bins: Bins, out: Nodes
) -> Any:
    """Grow a tree into `out`, depth first and left first.

    Gives the number of nodes, and the most levels and fewest rows at which a split was tried.
    """
    stack, sums, criterion = out.waiting, out.waiting_sums, rules.criterion
    n, squares = _start(bag, rows, sums.shape[1])
    _add_up(bag.terms, rows.order, n, sums[0])
    _wait(out, np.int64(0), criterion, (np.int64(0), n, np.int64(0), squares))
    stack[0].constants, stack[0].right_of = 0, LEAF
    whole, height, count, deepest, fewest = float(sums[0, 0] >> 32), 1, 0, 1, 2**62
    while height:
        height -= 1
        waiting, total, node = stack[height], sums[height], out.nodes[count]
        start, end, depth = waiting.start, waiting.end, waiting.depth
        weight, impurity = float(total[0] >> 32), waiting.impurity
        if waiting.right_of != LEAF:
            out.nodes[waiting.right_of].right_child = count
        node.left_child = node.right_child = node.feature = LEAF
        node.impurity, node.n_node_samples = impurity, end - start
        node.weighted_n_node_samples, node.depth = weight, depth
        for k in range(out.values.shape[1]):
            part = total[1] if criterion == SQUARED_ERROR else _class_weight(total, k)
            out.values[count, k] = part / weight
        count += 1
        if depth >= rules.depth or end - start < rules.rows or impurity <= EPSILON:
            continue
        deepest, fewest = max(deepest, depth + 1), min(fewest, end - start)
        if weight < 2 * rules.leaf_weight:
            continue
        constants, state = _choose_split(
            rules, columns, bag, rows, bins, waiting, total, node, state
        )
        if node.feature == LEAF:
            continue

        # The right child takes this node's place on the stack, and the left goes above it.
        n, is_left = _divide(columns, node, rows, start, end)
        far, near = height + is_left, height + 1 - is_left
        _add_up(bag.terms, rows.found, n, bins.sides[0])
        _subtract(total, bins.sides[0], sums[near])
        for k in range(len(total)):
            sums[far, k] = bins.sides[0, k]
        squares = 0
        for i in range(n if criterion == SQUARED_ERROR else 0):
            squares += bag.terms[rows.found[i], 1] * bag.targets[rows.found[i]]
        rest = waiting.squares - squares
        _wait(out, far, criterion, (start, start + n, depth + 1, squares))
        _wait(out, near, criterion, (start + n, end, depth + 1, rest))
        right, left = stack[height], stack[height + 1]
        gain = impurity - (sums[height, 0] >> 32) / weight * right.impurity
        gain -= (sums[height + 1, 0] >> 32) / weight * left.impurity
        if weight / whole * gain + EPSILON < rules.least_gain:
            continue
        node.left_child, right.right_of, left.right_of = count, count - 1, LEAF
        right.constants = left.constants = constants
        height += 2
    return count, deepest, fewest


@_entry
def descend(tree: Nodes, count: int, columns: Columns, rows: Rows, answers: Any) -> None:
    """Send the rows of `columns` down a tree together, and write their leaves' values."""
    spans = tree.spans
    for row in range(len(answers)):
        rows.order[row] = rows.place[row] = row
    spans[0, 0], spans[0, 1] = 0, len(answers)
    for i in range(count):
        node, start, end = tree.nodes[i], spans[i, 0], spans[i, 1]
        if node.left_child == LEAF:
            for place in range(start, end):
                for k in range(answers.shape[1]):
                    answers[rows.order[_at(place)], k] = tree.values[i, k]
            continue
        n, is_left = _divide(columns, node, rows, start, end) if end > start else (0, True)
        far = node.left_child if is_left else node.right_child
        near = node.right_child if is_left else node.left_child
        spans[far, 0], spans[far, 1] = start, start + n
        spans[near, 0], spans[near, 1] = start + n, end
