"""Every chain of distinct strategies that an episode can apply."""

from itertools import accumulate, combinations, permutations
from math import comb, perm

import numpy as np
from numpy.typing import NDArray

# Pairs of a chain and a number of steps left. 25 strategies and 3 rewrites make 15,079.
MAX_ENTRIES = 50_000


def fits(strategies: int, max_rewrites: int, ordered: bool = True) -> bool:
    """Return whether there are few enough chains of strategies to list them in a table."""
    count = perm if ordered else comb
    chains = accumulate(count(strategies, length) for length in range(max_rewrites + 1))
    return all(entries <= MAX_ENTRIES for entries in accumulate(chains))


class ChainTree:
    """Numbers all chains of strategies, and knows where each action leads.

    A node is a chain's position among all, the shorter first. Node 0 is the empty chain. Where the
    order makes no difference, a node is a sorted chain, and has several parents.
    """

    def __init__(self, strategies: int, max_rewrites: int, ordered: bool = True) -> None:
        listing = permutations if ordered else combinations
        levels = [list(listing(range(strategies), n)) for n in range(max_rewrites + 1)]
        self.chains = [chain for level in levels for chain in level]
        self.node = {chain: node for node, chain in enumerate(self.chains)}
        # How many nodes have at most 0, 1, 2... strategies.
        self.ends = list(accumulate(map(len, levels)))
        # The node after each action: the same for stopping, and for a strategy already used.
        self.child = np.repeat(np.arange(len(self.chains))[:, None], 1 + strategies, axis=1)
        self.unused = np.ones(self.child.shape, bool)
        for node, chain in enumerate(self.chains[1:], start=1):
            for last in chain[-1:] if ordered else chain:
                self.child[self.node[tuple(n for n in chain if n != last)], 1 + last] = node
            self.unused[node, [1 + n for n in chain]] = False
        # Where the values for 0, 1, 2... steps left begin, in what `best_shares` returns.
        self.offsets = np.array([0, *accumulate(reversed(self.ends))])

    def best_shares(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the best share that each node can reach, for each number of steps left."""
        blocks = [shares]
        for end in self.ends[-2::-1]:
            blocks.append(blocks[-1][self.child[:end]].max(axis=1))
        return np.concatenate(blocks)
