"""Estimate the share of all spend that goes to carrying the instructions in every request.

Most logs hold tokens but no prices. So spend is counted in the price of one token of input, with
multiples that are close to what the three providers charge.
"""

from collections.abc import Iterable
from typing import NamedTuple

from headwater_gate.agents.saved.interface import Tokens

CACHE_READ, CACHE_WRITE, OUTPUT = 0.1, 1.25, 5


class Spend(NamedTuple):
    total: float
    per_instruction_token: float
    """What one more token at the start of every request would have added."""


def spend_of(requests: Iterable[Tokens]) -> Spend:
    total = per_token = 0.0
    for used in requests:
        fresh = used.input - used.cached - used.written
        total += fresh + used.cached * CACHE_READ + used.written * CACHE_WRITE
        total += used.output * OUTPUT
        # The instructions come early in a request, and it is the early part that is cached.
        if used.cached * 2 > used.input:
            per_token += CACHE_READ
        elif used.input:
            per_token += CACHE_WRITE if used.written else 1
    return Spend(total, per_token)
