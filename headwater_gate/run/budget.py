"""The ceiling: money is set aside before a launch, and settled after it."""

import threading


class Budget:
    def __init__(self, ceiling: float, spent: float) -> None:
        self.ceiling = ceiling
        self.spent = spent
        self._reserved = 0.0
        self._lock = threading.Lock()

    def reserve(self, usd: float) -> bool:
        with self._lock:
            if usd and round(self.spent + self._reserved + usd, 6) > round(self.ceiling, 6):
                return False
            self._reserved += usd
            return True

    def settle(self, reserved: float, spent: float) -> None:
        with self._lock:
            self._reserved -= reserved
            self.spent += spent
