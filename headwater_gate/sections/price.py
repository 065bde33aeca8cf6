"""What it costs to send a piece of text with every request of a task.

The price is computed, since it is too small for any affordable comparison to measure.
"""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from headwater_gate.gateway.prices import cost_usd
from headwater_gate.gateway.usage import Tokens
from headwater_gate.models.config import PRESENT, GateConfig, Price
from headwater_gate.models.trial import Run

# In 288 published runs on real tasks, the median run made this many tool calls.
TYPICAL_TURNS = 36
TYPICAL_PRICE = Price(input=3.0, cached=0.3, output=15.0)


class CarryingPrice(NamedTuple):
    turns: int
    price: Price
    explanation: str

    def usd_per_task(self, tokens: int) -> float:
        """The first request writes the text to the cache, and each later one reads it."""
        first = cost_usd(Tokens(input=tokens, written=tokens), self.price, None)
        later = cost_usd(Tokens(input=tokens, cached=tokens), self.price, None)
        return first + later * (self.turns - 1)


def carrying_price(gate: GateConfig | None, runs: Sequence[Run]) -> CarryingPrice:
    """Take the turns from the runs and the price from gate.yml, or else typical figures."""
    counts = []
    for run in runs:
        counts += [t.usage.turns for t in run.trials if t.arm == PRESENT and t.usage.turns]
    turns = round(median(counts)) if counts else TYPICAL_TURNS
    price, price_source = TYPICAL_PRICE, "a typical price"
    for name, agent in gate.agents.items() if gate else ():
        if agent.price:
            price, price_source = agent.price, f"the price of the agent `{name}`"
            break
    explanation = (
        f"Costs are for {turns} turns a task ({'your median' if counts else 'a typical number'}),"
        f" at ${price.input:.2f} for a million tokens and ${price.cached:.2f} once they are cached"
        f" ({price_source})."
    )
    return CarryingPrice(turns, price, explanation)
