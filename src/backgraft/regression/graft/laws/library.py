"""The enumerated library: terms that may be added to a sum, and factors that may multiply a term, briefest first."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from backgraft.formula.operators import EXP, LOG, OPERATORS
from backgraft.regression.graft.laws.algebra import raised
from backgraft.regression.graft.laws.bench import Bench
from backgraft.regression.graft.laws.brevity import (
    EXPONENTS,
    FREE_COEFFICIENT,
    FUNCTION,
    TERM,
    base_cost,
)
from backgraft.regression.graft.laws.focus import Group
from backgraft.regression.graft.laws.law import COS, ONE, PLAIN, SIN, Power, Term, alone, call
from backgraft.regression.graft.laws.monomials import cheapest_pairs, exponent_vectors
from backgraft.regression.graft.laws.selection import Shelf, orthonormal
from backgraft.regression.graft.linear import Floats, Indices

_MONOMIALS, _MIXED, _TUNED = 1500, 2000, 1200  # entries among the terms
_BINOMIALS, _WAVES, _LOGARITHMS = 1500, 900, 100  # among the factors
_TURNS = {1.0: 0.0, 0.5: 1.5, 2.0: 1.5, math.pi: 1.5, 2 * math.pi: 2.5}  # multiples of an angle, and their costs
_LARGEST_ANGLE = 150.0
_TERM_COST = FREE_COEFFICIENT + TERM
_NONE = Power(-1)  # the atom of a plain monomial


class Atom(NamedTuple):
    """A power that is not of a column."""

    power: Power
    values: Floats
    cost: float


def _atom(power: Power, values: Floats) -> Atom:
    return Atom(power, values, base_cost(power.base) + EXPONENTS[power.exponent])


class Library:
    """Built on `variables`, each a product of powers of the columns."""

    def __init__(self, bench: Bench, variables: tuple[Group, ...], operators: frozenset[int]) -> None:
        self.bench, self.operators = bench, operators
        groups = np.array(variables).reshape(-1, len(bench.columns))
        self.columns = tuple(np.flatnonzero(groups.any(axis=0)).tolist())
        self.variables = [(bench.product(group), bench.products(group[None])[0]) for group in groups]
        steps, costs = exponent_vectors(
            tuple(bool(groups[k] @ (groups[k] * bench.is_signed)) for k in range(len(groups))), _MONOMIALS
        )
        distinct = np.sort(
            np.unique(steps @ groups @ np.sqrt(np.arange(groups.shape[1]) + np.pi).round(6), return_index=True)[1]
        )
        self._vectors, self._monomial_costs = steps[distinct] @ groups, costs[distinct]
        self._is_whole = ~(steps[distinct] % 1).any(axis=1)
        self._is_simple = self._is_whole & (
            (abs(steps[distinct]).max(axis=1) <= 1) | (abs(steps[distinct]).sum(axis=1) == 2)
        )
        self._is_forward = self._vectors[np.arange(len(distinct)), (self._vectors != 0).argmax(axis=1)] > 0
        self._monomials = bench.products(self._vectors)

        self._atom_list = [Atom(_NONE, np.ones(bench.rows), 0.0), *self._atoms()]
        atom_costs = np.array([atom.cost for atom in self._atom_list])
        atom, monomial = cheapest_pairs(atom_costs[1:], self._monomial_costs[: 4 + 12 * len(groups) ** 2], _MIXED)
        plain = np.arange(len(self._vectors))
        atom, monomial = np.concatenate([0 * plain, atom + 1]), np.concatenate([plain, monomial])
        costs = atom_costs[atom] + self._monomial_costs[monomial]
        order = costs.argsort(kind="stable")
        self._atom_of, self._monomial_of, self._costs = atom[order], monomial[order], costs[order]
        self._atom_values = np.array([atom.values for atom in self._atom_list])
        self._is_basic = np.array([atom.power is not _NONE and atom.power.base[0] != LOG for atom in self._atom_list])
        self.terms = Shelf(self._values(slice(None)), self._costs + _TERM_COST, self._term)
        bench.work_done += 1.5e-3 + 8e-9 * self.terms.values.size

    def _values(self, entries: Any) -> Floats:
        values = self._monomials[self._monomial_of[entries]]
        values *= self._atom_values[self._atom_of[entries]]
        return values

    def _term(self, index: int) -> Term:
        atom, monomial = self._atom_of[index], self.bench.product(self._vectors[self._monomial_of[index]])
        return monomial.times(self._atom_list[atom].power) if atom else monomial

    def _atoms(self) -> Iterator[Atom]:
        """Differences of like variables, logarithms, and sines and cosines of what could be an angle."""
        angles = [((term,), values) for term, values in self.variables]
        ratios = list(self.variables)
        for (first, a), (second, b) in combinations(self.variables, 2):
            if 0.03 < abs(a).max() / abs(b).max() < 30:
                difference = first, second._replace(coefficient=-1.0)
                angles.append((difference, a - b))
                yield from (_atom(call(PLAIN, *difference, exponent=k), (a - b) ** k) for k in (1.0, 2.0))
            angles.append(((first.times(*second.powers),), a * b))
            ratios.append((first.times(*raised(second, -1.0).powers), a / b))
        if LOG in self.operators:
            yield from (_atom(call(LOG, term), np.log(values)) for term, values in ratios if values.min() > 0)
            for term, values in ratios:
                if values.min() > -1 and 0.1 < abs(values).max() < 1000:
                    yield _atom(call(LOG, ONE, term), np.log1p(values))
            for term, values in self.variables:
                if values.min() > 0:
                    yield from (_atom(call(LOG, term, exponent=k), np.log(values) ** k) for k in (2.0, 3.0, -1.0))
        for terms, values in angles:
            if _could_be_angle(values):
                for function in sorted({SIN, COS} & self.operators):
                    wave = OPERATORS[function].numpy(values)
                    yield from (_atom(call(function, *terms, exponent=k), wave**k) for k in (1.0, 2.0))

    @cached_property
    def tuned(self) -> list[Shelf]:
        """For decays and for poles: those of each variable on a grid of rates, beside the briefest monomials."""
        return [self._tuned_shelf(atoms) for atoms in (list(self._decays()), list(self._poles())) if atoms]

    def _tuned_shelf(self, atoms: list[Atom]) -> Shelf:
        atoms = [self._atom_list[0], *atoms]
        whole = np.flatnonzero(self._is_whole)
        plain, partners = (
            whole[: 8 * len(self.variables) ** 2],
            whole[: min(1 + 2 * len(self.variables) ** 2, _TUNED // len(atoms))],
        )
        atom_of = np.concatenate([0 * plain, np.repeat(np.arange(1, len(atoms)), len(partners))])
        monomial_of = np.concatenate([plain, np.tile(partners, len(atoms) - 1)])

        def build(index: int) -> Term:
            monomial = self.bench.product(self._vectors[monomial_of[index]])
            return monomial.times(atoms[atom_of[index]].power) if atom_of[index] else monomial

        values = np.array([atom.values for atom in atoms])[atom_of] * self._monomials[monomial_of]
        self.bench.work_done += 5e-4 + 8e-9 * values.size
        # The atoms are not charged for: these shelves are there to try them.
        return Shelf(values, 3.0 * self._monomial_costs[monomial_of] + _TERM_COST, build)

    def _decays(self) -> Iterator[Atom]:
        squares = [(raised(term, 2.0), values**2) for term, values in self.variables if len(self.variables) < 3]
        for term, values in (self.variables + squares) * (EXP in self.operators):
            for rate in (
                np.concatenate([-np.geomspace(0.7, 40, 13), np.geomspace(1, 16, 8)]) / np.ptp(values)
            ).tolist():
                if abs(rate) * abs(values).max() < 200:
                    yield _atom(call(EXP, term.scaled(rate)), np.exp(rate * values))

    def _poles(self) -> Iterator[Atom]:
        for term, values in self.variables:
            low, high = values.min(), values.max()
            nearest = 0.1 * low if 0 < low < 0.1 * high else 0.02 * (high - low)
            below, above = (
                low - np.geomspace(nearest, 4 * (high - low), 16),
                high + (high - low) * np.geomspace(0.03, 3, 6),
            )
            for pole in (*below.tolist(), *above.tolist()):
                yield _atom(call(PLAIN, term, Term(-pole), exponent=-1.0), 1 / (values - pole))

    @cached_property
    def _angles(self) -> Indices:
        """The brief terms that are products of whole powers of variables and of their differences."""
        is_sum = np.array([atom.power is _NONE or atom.power.base[0] == PLAIN for atom in self._atom_list])
        return np.flatnonzero(is_sum[self._atom_of] & self._is_simple[self._monomial_of])[1:400]

    @cached_property
    def factors(self) -> Shelf:
        """Logarithms of factors whose inner constants are round, and every term as the logarithm of an exponential."""
        # A monomial and its reciprocal make the same binomial and the same logarithm.
        is_forward = (self._atom_of == 0) & self._is_forward[self._monomial_of]
        one_way = np.flatnonzero((is_forward | self._is_basic[self._atom_of]) & self._is_whole[self._monomial_of])
        families = [(PLAIN, sign, one_way[: _BINOMIALS // 2], TERM + 2.1) for sign in (1.0, -1.0)]
        angles = self._values(self._angles)
        for function in sorted({SIN, COS} & self.operators):
            for turn, cost in _TURNS.items():
                usable = self._angles[_could_be_angle(turn * angles)][: int(_WAVES / 6 * math.exp(-0.6 * cost))]
                families.append((function, turn, usable, FUNCTION + 1.4 + cost))
        if LOG in self.operators:
            families.append((LOG, 1.0, one_way[:_LOGARITHMS], FUNCTION + 1.4))
        if EXP in self.operators:
            plain = np.flatnonzero(self._atom_of == 0)[1:]
            families.append((EXP, 1.0, np.union1d(plain[:1000], one_way[:500]), FUNCTION + FREE_COEFFICIENT))
        blocks = []
        for function, scale, entries, _ in families:
            values = scale * self._values(entries)
            if function != EXP:
                values = 1 + values if function == PLAIN else OPERATORS[function].numpy(values.astype(np.float32))
                values = np.log(abs(values).astype(np.float32))
            blocks.append(values)
        family_of = np.repeat(np.arange(len(families)), [len(block) for block in blocks])
        entry_of = np.concatenate([family[2] for family in families])

        def build(index: int) -> Power:
            function, scale, _, _ = families[family_of[index]]
            term = self._term(entry_of[index])._replace(coefficient=scale)
            return call(PLAIN, ONE, term) if function == PLAIN else call(function, term)

        self.bench.work_done += 1e-3 + 12e-9 * len(entry_of) * self.bench.rows
        costs = self._costs[entry_of] + np.array([family[3] for family in families])[family_of]
        return Shelf(self._unpowered(np.concatenate(blocks)), costs, build)

    def _unpowered(self, logs: Floats) -> Floats:
        """Without what powers of the columns explain. Little may be left, and single precision must resolve it."""
        basis = orthonormal(self.bench.centred_logs(self.columns))
        logs -= (logs @ basis.T) @ basis
        return logs

    @cached_property
    def bends(self) -> Shelf:
        """The squared logarithm of each monomial: any function of it that is no power bends this way in log space."""
        entries = np.flatnonzero(self._is_forward & self._is_whole)
        logs = self._vectors[entries] @ (self.bench.logs - self.bench.logs.mean(axis=1, keepdims=True))
        return Shelf(logs**2, self._monomial_costs[entries], lambda k: self.bench.product(self._vectors[entries[k]]))

    @cached_property
    def waves(self) -> Shelf:
        """Sines and cosines of the briefest products, on a grid of frequencies."""
        entries = self._angles[: min(4 * len(self.variables) ** 3, 90) * (SIN in self.operators)]
        values = self._values(entries)
        ranks = np.array([1, 9]) * self.bench.rows // 10
        spans = np.diff(np.sort(values)[:, ranks])  # of the middle rows
        angles = np.arange(3.0, 50.0 if len(entries) > 40 else 100.0, 1.6)
        rates = angles / spans
        phases = ((values - values.mean(axis=1, keepdims=True))[:, None] * rates[:, :, None]).astype(np.float32)
        logs = np.stack([np.sin(phases), np.cos(phases)], axis=2).reshape(-1, self.bench.rows)
        costs = self._costs[entries, None] + np.repeat(np.log(angles), 2) + FUNCTION + 3 * FREE_COEFFICIENT
        self.bench.work_done += 5e-9 * logs.size

        def build(index: int) -> Term:
            entry, rate, quarter = np.unravel_index(index, (*rates.shape, 2))
            phase = quarter * math.pi / 2 - rates[entry, rate] * values[entry].mean()
            return alone(call(SIN, self._term(entries[entry]).scaled(float(rates[entry, rate])), Term(float(phase))))

        return Shelf(logs, costs.ravel(), build)


def _could_be_angle(values: Floats) -> Any:
    return (abs(values).max(axis=-1) < _LARGEST_ANGLE) & (np.ptp(values, axis=-1) > 0.7)
