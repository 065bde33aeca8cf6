"""Keep keys out of everything that is stored or verified."""

import json
from collections.abc import Callable, Iterable

from headwater_gate.sandbox.proxy import SHORTEST_SECRET
from headwater_gate.workspace.trees import Change, File

_MARK = b"[redacted]"


class Redactor:
    def __init__(self, values: Iterable[str]) -> None:
        secrets = [value for value in values if len(value) >= SHORTEST_SECRET]
        forms = {form.encode() for value in secrets for form in (value, json.dumps(value)[1:-1])}
        self._secrets = sorted(forms, key=len, reverse=True)
        self._held = b""

    def clean(self, content: bytes, known: bytes = b"") -> bytes:
        """A value that `known` holds is in the repository already, and stays."""
        for secret in self._secrets:
            if secret not in known:
                content = content.replace(secret, _MARK)
        return content

    def clean_stream(self, chunk: bytes) -> bytes:
        """Holds back what may be the start of a secret; an empty chunk ends the stream."""
        content = self.clean(self._held + chunk)
        hold = len(self._secrets[0]) - 1 if chunk and self._secrets else 0
        cut = max(len(content) - hold, 0)
        self._held = content[cut:]
        return content[:cut]

    def clean_change(self, change: Change, original: Callable[[str], File | None]) -> Change:
        cleaned: dict[str, File | None] = {}
        for path, file in change.items():
            before = original(path)
            if file:
                file = file._replace(content=self.clean(file.content, before[0] if before else b""))
            name = self.clean(path.encode(errors="surrogateescape"))
            cleaned[path if before else name.decode(errors="surrogateescape")] = file
        return cleaned
