"""Where the user's installers download from. Tokens and passwords in their files stay behind."""

import os
import re
from pathlib import Path

_VARIABLES = re.compile(
    r"UV_(DEFAULT_INDEX|(EXTRA_)?INDEX(_URL|_STRATEGY)?|NATIVE_TLS|SYSTEM_CERTS|HTTP_TIMEOUT)"
    r"|PIP_(EXTRA_)?INDEX_URL|(?i:npm_config_registry)|YARN_(NPM_)?REGISTRY(_SERVER)?"
    r"|CARGO_HTTP_CAINFO|CARGO_REGISTRIES_\w+_INDEX"
)
_NPM_SETTING = re.compile(r"^\s*(?:(?:@[^:\s]+:)?registry|strict-ssl|nodedir)\s*=.*", re.MULTILINE)
_PIP_INDEX = re.compile(r"^index[-_]url\s*[=:]\s*(\S+)", re.MULTILINE)


def user_file(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace") if path.is_file() else ""


def pass_on_registries(home: Path) -> dict[str, str]:
    """Write the settings into an installer's home, and give its variables."""
    env = {name: value for name, value in os.environ.items() if _VARIABLES.fullmatch(name)}
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    npm = _NPM_SETTING.findall(user_file(Path.home() / ".npmrc"))
    (home / ".npmrc").write_text("\n".join(npm), "utf-8")
    (home / ".config/uv").mkdir(parents=True)
    (home / ".config/uv/uv.toml").write_text(user_file(config / "uv/uv.toml"), "utf-8")
    # uv does not read pip's settings.
    pip_files = (config / "pip/pip.conf", Path.home() / ".pip/pip.conf", Path("/etc/pip.conf"))
    pip_indexes = _PIP_INDEX.findall("\n".join(map(user_file, pip_files)))
    if index := env.get("PIP_INDEX_URL") or next(iter(pip_indexes), None):
        env.setdefault("UV_INDEX_URL", index)
    if extra := env.get("PIP_EXTRA_INDEX_URL"):
        env.setdefault("UV_EXTRA_INDEX_URL", extra)
    return env
