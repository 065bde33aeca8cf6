"""Log in to the cloud that an agent's `provider` names. Each cloud's library is an extra."""

import os
from importlib import import_module
from typing import Protocol

from headwater_gate.agents.common import base_url
from headwater_gate.agents.registry import cloud_variables
from headwater_gate.base.errors import CannotJudge
from headwater_gate.gateway.providers import Provider, require_base_url
from headwater_gate.models.config import AgentSettings, CloudName

# For each cloud, the modules that its extra installs.
_LIBRARIES: dict[CloudName, tuple[str, ...]] = {
    "bedrock": ("botocore",),
    "vertex": ("google.auth", "requests"),
}


class Cloud(Provider, Protocol):
    region: str


def has_library(cloud: CloudName) -> bool:
    try:
        for module in _LIBRARIES[cloud]:
            import_module(module)
    except ImportError:
        return False
    return True


def open_cloud(name: str, settings: AgentSettings) -> Cloud:
    """Find the agent's region and credentials, or say what is missing. This calls no model."""
    cloud = settings.provider
    assert cloud
    if not has_library(cloud):
        raise CannotJudge(
            f"the agent `{name}` has `provider: {cloud}`, whose library is not installed",
            f"install headwater-gate with its extra: `pip install './headwater-gate[{cloud}]'` "
            f"from a clone, or `pip install 'headwater-gate[{cloud}] @ git+URL'`",
            code="extra-not-installed",
        )
    variables = cloud_variables(settings)
    if url := base_url(settings, os.environ, variables.base_url, ""):
        require_base_url(name, url)
    if cloud == "bedrock":
        from headwater_gate.gateway.bedrock import Bedrock

        return Bedrock(name, url, variables)
    from headwater_gate.gateway.vertex import Vertex

    return Vertex(name, url, variables)
