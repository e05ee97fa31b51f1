import numpy as np

from backgraft.runtime.random import new_stream, random_below, random_unit, random_word


def splitmix64(state):
    while True:
        word = state = (state + 0x9E3779B97F4A7C15) % 2**64
        for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
            word = (word ^ word >> shift) * factor % 2**64
        yield word ^ word >> 31


def test_words_match_the_generator_in_plain_integers():
    stream = new_stream(np.random.SeedSequence(0))
    reference = splitmix64(int(stream[0]))
    assert [random_word(stream) for _ in range(100)] == [next(reference) for _ in range(100)]


def test_a_seed_repeats_and_its_children_differ():
    seeds = [np.random.SeedSequence(7), np.random.SeedSequence(7), *np.random.SeedSequence(7).spawn(2)]
    first, again, *children = (random_word(new_stream(seed)) for seed in seeds)
    assert first == again
    assert len({first, *children}) == 3


def test_draws_cover_their_range_evenly():
    stream = new_stream(np.random.SeedSequence(1))
    tenths = np.bincount([int(10 * random_unit(stream)) for _ in range(10_000)])
    faces = np.bincount([random_below(stream, 6) for _ in range(6_000)])
    np.testing.assert_allclose(tenths, [1000] * 10, rtol=0.12)
    np.testing.assert_allclose(faces, [1000] * 6, rtol=0.12)
