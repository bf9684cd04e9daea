"""What `/metrics` shows: counts and times, and never any text."""

import time
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rerankner.predict.server.scheduler import Scheduler

_TIMED = ("/predict", "/draw")
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics(Collector):
    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self.registry = scheduler, CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self.documents = Counter("rerankner_documents", "Documents answered.", registry=self.registry)
        self._requests = Counter("rerankner_requests", "Requests to predict.", ["status"], registry=self.registry)
        self._seconds = Histogram(
            "rerankner_request_seconds", "The time that an answer took.", buckets=_SECONDS, registry=self.registry
        )

    def collect(self) -> Iterator[Metric]:
        scheduler, model = self._scheduler, self._scheduler.model
        yield InfoMetricFamily(
            "rerankner_model", "The model in service.", {"model": model.name, "runtime": model.runtime}
        )
        yield CounterMetricFamily("rerankner_sentences", "Sentences searched.", scheduler.sentences_done)
        yield GaugeMetricFamily("rerankner_queue_requests", "Requests in hand.", scheduler.requests)
        yield GaugeMetricFamily("rerankner_queue_characters", "The text of the requests in hand.", scheduler.characters)

    def counting(self, app: ASGIApp) -> ASGIApp:
        """Middleware."""

        async def counted(scope: Scope, receive: Receive, send: Send) -> None:
            began, status = time.monotonic(), 500

            async def noting(message: Message) -> None:
                nonlocal status
                status = message.get("status", status)
                await send(message)

            try:
                await app(scope, receive, noting)
            finally:
                if scope.get("path") in _TIMED:
                    self._requests.labels(status).inc()
                    if status == 200:
                        self._seconds.observe(time.monotonic() - began)

        return counted
