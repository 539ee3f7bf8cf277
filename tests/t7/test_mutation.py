"""A short, seeded run of what fuzz/t7_reader.py does at length."""

import random

from tests.t7.mutation import builds_or_is_refused, loads_or_is_refused, samples

FILES = samples()


def test_the_samples_are_sound():
    assert all(map(loads_or_is_refused, FILES))


def test_damaged_bytes_load_or_are_refused():
    choices, outcomes = random.Random(7), set()
    for original in FILES * 6:
        data = bytearray(original)
        for _ in range(choices.randint(1, 3)):
            data[choices.randrange(len(data))] = choices.choice([0, 1, 3, 4, 45, 127, 255])
        outcomes.add(loads_or_is_refused(data))
    assert outcomes == {False, True}


def test_wrong_values_load_or_are_refused():
    below = random.Random(7).randrange
    assert {builds_or_is_refused(data, below) for data in FILES * 6} == {False, True}
