"""What one response costs at an agent's `price`."""

import re

from headwater_gate.gateway.usage import Tokens
from headwater_gate.models.config import LongContext, Price

# As multiples of the price of input.
_CACHE_WRITE = 1.25
_CACHE_WRITE_FOR_AN_HOUR = 2

# The models that are known to charge more for a request with more input tokens than this.
_LONG_CONTEXTS = {
    r"gemini-.*pro": 200_000,
    r"claude-sonnet-4(?:[-.]5)?(?:[-@]\d{8})?(?:-v\d+:\d+)?$": 200_000,
    r"gpt-(?:5\.[4-9]|6)(?!.*(?:mini|nano))": 272_000,
}


def cost_usd(tokens: Tokens, price: Price, model: str | None) -> float:
    """Price a response, with its cache reads and writes and any surcharge for a long context."""
    write_price = price.input * _CACHE_WRITE if price.cache_write is None else price.cache_write
    input_cost = (
        (tokens.input - tokens.cached - tokens.written) * price.input
        + tokens.cached * price.cached
        + (tokens.written - tokens.written_for_an_hour) * write_price
        + tokens.written_for_an_hour * price.input * _CACHE_WRITE_FOR_AN_HOUR
    )
    output_cost = tokens.output * price.output
    long_context = price.long_context or _known_long_context(model or "")
    if long_context and tokens.input > long_context.above:
        input_cost *= long_context.input_factor
        output_cost *= long_context.output_factor
    return (input_cost + output_cost) / 1e6


def _known_long_context(model: str) -> LongContext | None:
    for pattern, above in _LONG_CONTEXTS.items():
        if re.search(pattern, model):
            return LongContext(above=above)
    return None
