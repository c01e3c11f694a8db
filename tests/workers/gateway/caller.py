"""One attempt's way through a real gateway to the scripted model, with no coordinator."""

import threading
from contextlib import ExitStack

import httpx2

from tests.support.scripted_model import KEY, OF_COMMANDS
from wavelease.api.spending import Allowance
from wavelease.base.money import Price
from workers.agent.ending import Stop
from workers.agent.gateway import providers
from workers.agent.gateway.traffic import Traffic
from workers.agent.metering.meter import Meter
from workers.agent.process.output import Masker

PRICES = {OF_COMMANDS: Price(input=2, cache_read=1, output=10)}


def request(api, stream=False, text="", **fields):
    said = [{"role": "user", "content": f"# Your task: a {text}"}]
    own = {"messages": {"max_tokens": 64_000}}.get(api, {})
    key = "input" if api == "responses" else "messages"
    return {"model": OF_COMMANDS, key: said, "stream": stream, **own, **fields}


class Caller:
    def __init__(self, gateway, model, tokens=None, usd=None, provider=None, variables=()):
        allowance = Allowance(tokens=tokens, micro_usd=usd and round(usd * 1e6))
        self._allowance = allowance.model_copy(update={"ceiling": allowance.amount})
        self.meter, self.stop, self.remarks = Meter(allowance, 75), Stop(), []
        self.traffic = Traffic(self.meter, self.stop, PRICES, Masker([]), self.remarks.append)
        env = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY"), KEY)
        env |= {"ANTHROPIC_BASE_URL": model.url, "OPENAI_BASE_URL": f"{model.url}/v1"}
        found = [provider] if provider else list(providers.configured(env).values())
        self._open = ExitStack()
        self.routes = self._open.enter_context(
            gateway.serving(self.traffic, found, dict(variables))
        )
        self.http = httpx2.Client(trust_env=False, timeout=60, verify=False)
        self._closed = False
        threading.Thread(target=self._beat, daemon=True).start()

    def to(self, api, **more):
        """The arguments for a call."""
        url, key = self.routes["anthropic" if api.startswith("messages") else "openai"]
        url = f"{url.removesuffix('/v1')}/v1/{api}"
        return {"method": "POST", "url": url, "headers": {"authorization": f"Bearer {key}"}, **more}

    def call(self, api, stream=False, **fields):
        return self.http.request(**self.to(api, json=request(api, stream, **fields)))

    def close(self):
        """Returns what it has used."""
        self._open.close()
        self._closed = True
        self.meter.running_low.set()
        return self.meter.usage

    def _beat(self):
        while self.meter.running_low.wait() and not self._closed:
            self.meter.running_low.clear()
            usage, ask = self.meter.news()
            if usage:
                self.meter.heard(usage, ask, self._allowance)
