"""Finding a digit of some arithmetic on the inputs: which operation, and which input is which digit of its words.

Words are first sought where people put them, in runs of neighbouring inputs. For inputs in any order, the wiring
starts from their importance and climbs by swaps.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from backgraft.logic.bits import Words, count_ones
from backgraft.logic.builder import Builder
from backgraft.logic.circuit import Circuit
from backgraft.logic.spec import Spec
from backgraft.runtime.budget import Budget
from backgraft.synthesis.learning.arithmetic import OPERATIONS, Operation, template
from backgraft.synthesis.learning.model import Model

Wirings = NDArray[np.int64]  # a row each: the input that feeds each input of a template

_MIN_WIDTH, _PARTIAL_WIDTH = 3, 16  # of the words that are sought among more inputs than they use
_SCREEN_WORDS, _CLIMB_WORDS = 4, 128
_BATCH_WORDS = 2048
_MAX_CLIMB_INPUTS = 40
_N_CLIMBS = 6


class _Guess(NamedTuple):
    errors: int
    operation: Operation
    wiring: NDArray[np.int64]
    digit: int

    @property
    def template(self) -> Circuit:
        return template(self.operation, len(self.wiring) // self.operation.n_words)


def ordered_words(examples: Spec, budget: Budget) -> Iterator[Model]:
    """The best digit of each operation on words of neighbouring inputs, in either direction."""
    n_inputs = examples.n_inputs
    for operation in OPERATIONS:
        full = n_inputs // operation.n_words
        widths = {*range(_MIN_WIDTH, min(full, _PARTIAL_WIDTH) + 1), min(full, operation.max_width)}
        guesses = []
        for width in sorted(widths - set(range(_MIN_WIDTH)), reverse=True):  # of equals, the widest is the true one
            if budget.expired:
                return
            wirings = _layouts(n_inputs, operation.n_words, width)
            errors = _errors(template(operation, width), wirings, examples, _SCREEN_WORDS).min(axis=0)
            guesses.append(_best(operation, wirings[np.argsort(errors, kind="stable")[:4]], examples))
        if guesses:
            yield _model(min(guesses, key=lambda guess: guess.errors), examples, 3 * math.log2(8 * n_inputs))


def shuffled_words(examples: Spec, importance: NDArray[np.float64], budget: Budget) -> Iterator[Model]:
    """The same for inputs in any order, given how much each matters: high digits matter most."""
    ranked = np.argsort(-importance, kind="stable")[:_MAX_CLIMB_INPUTS]
    starts = []
    for operation in OPERATIONS:
        width = min(len(ranked) // operation.n_words, operation.max_width)
        if width >= _MIN_WIDTH and not budget.expired:
            wiring = ranked[: width * operation.n_words].reshape(width, -1)[::-1].T.ravel()
            starts.append(_best(operation, wiring[None], examples))
    for start in sorted(starts, key=lambda guess: guess.errors)[:_N_CLIMBS]:
        yield _model(_climb(start, examples, budget), examples, len(start.wiring) * math.log2(examples.n_inputs))


def _layouts(n_inputs: int, n_words: int, width: int) -> Wirings:
    """Words side by side or interleaved, at every offset; and the ends of the two halves of the inputs."""
    run = np.arange(n_words * width)
    shapes = [run.reshape(n_words, width), run.reshape(width, n_words).T]
    words = [shape + offset for shape in shapes[:n_words] for offset in range(n_inputs - len(run) + 1)]
    if n_words == 2:
        half = n_inputs // 2
        words += [np.arange(width) + np.array([[offset], [half + offset]]) for offset in (0, half - width)]
    forwards = np.array(words)
    either_end = np.concatenate([forwards, forwards[:, :, ::-1]])
    return np.concatenate([either_end, either_end[:, ::-1]][:n_words]).reshape(-1, len(run))


def _errors(circuit: Circuit, wirings: Wirings, examples: Spec, n_words: int) -> NDArray[np.int64]:
    """For each digit and wiring, the errors on the first rows of the digit or its complement, whichever has fewer."""
    inputs, labels, care = (words[:, :n_words] for words in (examples.inputs, examples.outputs, examples.care))
    batch = max(1, _BATCH_WORDS // inputs.shape[1])

    def wrong(some: Wirings) -> NDArray[np.int64]:
        digits: Words = circuit.simulate(inputs[some.T].reshape(circuit.n_inputs, -1))
        return np.bitwise_count((digits.reshape(len(digits), len(some), -1) ^ labels) & care).sum(2, np.int64)

    errors = np.hstack([wrong(wirings[start : start + batch]) for start in range(0, len(wirings), batch)])
    return np.minimum(errors, count_ones(care) - errors)


def _best(operation: Operation, wirings: Wirings, examples: Spec) -> _Guess:
    errors = _errors(template(operation, wirings.shape[1] // operation.n_words), wirings, examples, _CLIMB_WORDS)
    digit, index = np.unravel_index(errors.argmin(), errors.shape)
    return _Guess(int(errors.min()), operation, wirings[index], int(digit))


def _climb(guess: _Guess, examples: Spec, budget: Budget) -> _Guess:
    """Make the best of all swaps of two wires, and of moves of one wire or one column of digits, while any helps."""
    size, n_words = len(guess.wiring), guess.operation.n_words
    places = np.arange(size)
    moves = [np.where(places == a, b, np.where(places == b, a, places)) for a, b in combinations(range(size), 2)]
    if n_words == 2:
        words = places.reshape(2, -1)
        moves += [words[::-1].ravel()]
        moves += [words[:, move[: size // 2]].ravel() for move in moves[:-1] if move[: size // 2].max() < size // 2]
    orders = np.array(moves)
    while guess.errors and not budget.expired:
        wirings = guess.wiring[orders]
        if guess.errors > _SCREEN_WORDS * 64:  # differences are still large enough to show on fewer rows
            rough = _errors(guess.template, wirings, examples, 4 * _SCREEN_WORDS).min(axis=0)
            wirings = wirings[np.argsort(rough, kind="stable")[: 2 * size]]
        better = _best(guess.operation, wirings, examples)
        if better.errors >= guess.errors:
            break
        guess = better
    return guess


def _model(guess: _Guess, examples: Spec, bits: float) -> Model:
    builder = Builder(examples.n_inputs, xor_gates=True)
    digit = builder.add(guess.template, [builder.inputs[index] for index in guess.wiring])[guess.digit]
    models = (Model(builder.circuit([digit ^ inverted]), bits, guess.operation.name) for inverted in (0, 1))
    return min(models, key=lambda model: model.errors(examples))
