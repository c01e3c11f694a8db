"""The variables that agents get from the machine that they run on."""

from collections.abc import Mapping

CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
PROXIES = ("HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy")
USUAL = (
    *("PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE"),
    *(*CERTIFICATES, *PROXIES, "NO_PROXY", "no_proxy"),
)

_AWS = ("AWS_",)
_GOOGLE = ("GOOGLE_", "GCLOUD_", "CLOUD_ML_", "CLOUDSDK_", "VERTEX_")
CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": (_AWS, "~/.aws"),
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": (_AWS, "~/.aws"),
    "CLAUDE_CODE_USE_MANTLE": (_AWS, "~/.aws"),
    "CLAUDE_CODE_USE_VERTEX": (_GOOGLE, "~/.config/gcloud"),
    "CLAUDE_CODE_USE_ANTHROPIC_GOOGLE_CLOUD": (_GOOGLE, "~/.config/gcloud"),
    "CLAUDE_CODE_USE_FOUNDRY": (("AZURE_", "IDENTITY_"), "~/.azure"),
}
"""By Claude Code's switch for each: how its variables begin, and where its login is."""


def cloud_in(variables: Mapping[str, str]) -> str | None:
    return next((one for one in CLOUDS if variables.get(one, "") not in ("", "0", "false")), None)


def of_the_cloud(variables: Mapping[str, str]) -> list[str]:
    """The names of those that belong to the cloud that is switched on."""
    cloud = cloud_in(variables)
    return [name for name in variables if cloud and name.startswith(CLOUDS[cloud][0])]
