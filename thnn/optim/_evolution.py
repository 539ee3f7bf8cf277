"""Methods that need no gradient. They leave `x` alone, and return the best point that they saw."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import thnn
from thnn._typing import Array
from thnn.optim._call import Call, Table


def de(
    opfunc: Callable[[Array], Any],
    x: Array,
    config: Table | None = None,
    state: Table | None = None,
) -> tuple[Array, Array]:
    """Minimise by differential evolution; return the best point, flat, and every value of `f`.

    `opfunc` returns `f`, alone or first in a tuple, and `x` gives only the size and the dtype.
    `config` needs `scaleFactor`, `crossoverRate` and the budget of evaluations `maxFEs`, and may
    have `popsize` (10 for each coordinate) and the range of the first generation, `minRegion`
    (-30) to `maxRegion` (30). A generation is always finished. `state` keeps nothing.
    """
    call = Call("de", x, config, state)
    size, budget = call.count("popsize", 10 * x.size, least=3), call.count("maxFEs")
    scale, crossover = call.number("scaleFactor"), call.number("crossoverRate")
    region = call.number("minRegion", -30), call.number("maxRegion", 30)
    generator = thnn.Generator(1)

    def another(*taken: int) -> int:
        while (member := generator.random() % size) in taken:
            pass
        return member

    population = generator.uniform(*region, (size, x.size), dtype=x.dtype)
    fitness = scores(opfunc, population)
    history = [fitness.copy()]
    # Torch7 starts from the worst member, and all that follows depends on it.
    best, record = population[fitness.argmax()].copy(), fitness.max()
    while len(history) * size + 1 < budget:
        children = population.copy()
        for member, child in enumerate(children):
            first = another(member)
            mutant = best + scale * (population[first] - population[another(member, first)])
            whole = generator.random() % x.size == member
            np.copyto(child, mutant, where=whole | (generator.uniform(0, 1, x.size) < crossover))
        history.append(scores(opfunc, children))
        survivors = np.flatnonzero(history[-1] <= fitness)
        population[survivors], fitness[survivors] = children[survivors], history[-1][survivors]
        for member in survivors.tolist():
            if fitness[member] < record:
                best, record = children[member].copy(), fitness[member]
    return best, np.concatenate(history).astype(x.dtype)


def cmaes(
    opfunc: Callable[[Array], Any],
    x: Array,
    config: Table | None = None,
    state: Table | None = None,
) -> tuple[Array, list[float], int]:
    """Minimise by covariance matrix adaptation, drawing from `thnn.default_generator`.

    Returns the best point, flat; `f(x)`, the least value of each generation and the least of all;
    and the count of candidates. `opfunc` returns `f`, alone or first in a tuple.

    The options are the first step size `sigma` (required), `maxEval` (1000 N²), `ftarget`,
    `popsize` (4 + 3 ln N), `min_iterations` (1), and `verb_disp` (0), the generations between
    reports. Torch7 reads them from `state`, so any there come before those in `config`.
    """
    call = Call("cmaes", x, config, state)
    call.config = {**call.config, **call.state}
    sigma = call.number("sigma")
    if not sigma > 0:
        raise ValueError(f"cmaes: sigma is {sigma}, expected a positive number")
    size = call.count("popsize", 4 + int(3 * math.log(max(x.size, 1))), least=2)
    budget, target = call.number("maxEval", 1e3 * x.size**2), call.number("ftarget", -math.inf)
    fewest, period = call.count("min_iterations", 1, least=0), call.count("verb_disp", 0, least=0)

    search = Gaussian(x.astype(np.float64).ravel(), sigma, size)
    history, best, record = [float(scores(opfunc, x[np.newaxis])[0])], None, math.inf
    while True:
        candidates = search.sample().astype(x.dtype)
        fitness = scores(opfunc, candidates.reshape(size, *x.shape))
        order = fitness.argsort()
        least, most = float(fitness[order[0]]), float(fitness[order[-1]])
        history.append(least)
        if best is None or least < record:
            best, record = candidates[order[0]].copy(), least
        search.adapt(candidates[order])
        evaluations, widest = search.generation * size, search.axes.max()
        if period and search.generation % period == 0:
            print(f"<optim.cmaes> {evaluations} evaluations, sigma {search.sigma:.1e}, f {least}")
        degenerate = widest > 1e7 * search.axes.min() or search.sigma * widest < 1e-11
        done = evaluations >= budget or least <= target or most - least < 1e-12 or degenerate
        if done and search.generation >= fewest:
            return best, [*history, record], evaluations


class Gaussian:
    """The search distribution of CMA-ES, with Nikolaus Hansen's rates of adaptation."""

    def __init__(self, mean: Array, sigma: float, size: int) -> None:
        self.mean, self.sigma, self.size, n = mean, sigma, size, len(mean)
        self.weights = math.log((size + 1) / 2) - np.log(np.arange(1, size // 2 + 1))
        self.weights /= self.weights.sum()
        self.parents = parents = 1 / float(np.sum(self.weights**2))  # their effective number
        self.shape_rate = (4 + parents / n) / (n + 4 + 2 * parents / n)
        self.scale_rate = (parents + 2) / (n + parents + 5)
        self.rank_one = 2 / ((n + 1.3) ** 2 + parents)
        self.rank_many = min(
            1 - self.rank_one, 2 * (parents - 2 + 1 / parents) / ((n + 2) ** 2 + parents)
        )
        self.damping = 2 * parents / size + 0.3 + self.scale_rate
        self.shape_path, self.scale_path = np.zeros(n), np.zeros(n)
        self.covariance, self.basis, self.axes = np.eye(n), np.eye(n), np.ones(n)
        self.generation = self.factored = 0

    def sample(self) -> Array:
        n = len(self.mean)
        # Factoring costs n³, so it waits until the covariance has had time to change.
        if (self.generation - self.factored) * (self.rank_one + self.rank_many) * n * 10 > 1:
            variances, self.basis = np.linalg.eigh(self.covariance, "U")
            self.axes = np.sqrt(variances.clip(np.finfo(float).tiny))
            self.factored = self.generation
        noise = thnn.default_generator.normal(0, 1, (self.size, n))
        candidates: Array = self.mean + self.sigma * (noise * self.axes) @ self.basis.T
        return candidates

    def adapt(self, ranked: Array) -> None:
        """Move towards the better half of the candidates, which come best first."""
        n = len(self.mean)
        self.generation += 1
        steps = (ranked[: len(self.weights)] - self.mean) / self.sigma
        shift = self.weights @ steps
        self.mean = self.mean + self.sigma * shift

        whitened = self.basis @ (shift @ self.basis / self.axes)
        self.extend(self.scale_path, self.scale_rate, whitened)
        spread = float(self.scale_path @ self.scale_path) / n
        steady = spread / (1 - (1 - self.scale_rate) ** (2 * self.generation)) < 2 + 4 / (n + 1)
        self.extend(self.shape_path, self.shape_rate, shift * steady)

        withheld = 0 if steady else self.shape_rate * (2 - self.shape_rate)
        self.covariance *= 1 - self.rank_one * (1 - withheld) - self.rank_many
        self.covariance += self.rank_one * np.outer(self.shape_path, self.shape_path)
        self.covariance += self.rank_many * (steps.T * self.weights) @ steps
        self.sigma *= math.exp(min(0.6, self.scale_rate / self.damping * (spread - 1) / 2))

    def extend(self, path: Array, rate: float, shift: Array) -> None:
        path *= 1 - rate
        path += math.sqrt(rate * (2 - rate) * self.parents) * shift


def scores(opfunc: Callable[[Array], Any], points: Array) -> Array:
    """Return `f` at each point, dropping any gradient."""
    results = map(opfunc, points)
    return np.array([float(f[0] if isinstance(f, tuple | list) else f) for f in results])
