"""The HTTP routes: who may ask, how much, and what comes back."""

import asyncio
import codecs
import importlib.metadata
import ipaddress
import logging
import secrets
from base64 import b64decode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi_offline import FastAPIOffline
from prometheus_client import generate_latest
from pydantic import BaseModel, Field, ValidationError, WithJsonSchema
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles

from rerankner._errors import InputError, quote, suggest
from rerankner._settings import Strict
from rerankner.corpus.document import Document
from rerankner.corpus.formats import jsonl
from rerankner.corpus.reading.options import ReadOptions
from rerankner.corpus.reading.source import Source
from rerankner.predict.server import bodies
from rerankner.predict.server.label_studio import Project, fields_of
from rerankner.predict.server.metrics import Metrics
from rerankner.predict.server.scheduler import Query, QueueFullError, Scheduler
from rerankner.reports import pages

_CLIENT_HAS_GONE = 499  # as nginx logs it

_log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class Limits:
    max_bytes: int
    max_documents: int
    max_selection_bytes: int
    max_queue: int
    max_queue_characters: int


_DOCUMENT = {
    "description": "A line of the document format, whose other keys pass through; or just its text.",
    "anyOf": [{"type": "object", "required": ["text"], "properties": {"text": {"type": "string"}}}, {"type": "string"}],
}


class Question(Strict):
    documents: list[Annotated[Any, WithJsonSchema(_DOCUMENT)]]
    threshold: float | None = Field(None, ge=0, le=1, description="Keep the mentions with at least this confidence.")
    recall: float | None = Field(None, ge=0, le=1, description="Find at least this share of the mentions.")
    nbest: int | None = Field(None, ge=1, description="Add whole readings of each sentence, as rerankner.readings.")
    flat: bool = Field(False, description="Leave out the mentions that overlap surer ones.")


class FoundMention(BaseModel):
    label: str
    spans: list[tuple[int, int]] = Field(description="Its fragments, in code points of the text; ends are exclusive.")
    text: str
    confidence: float
    cluster: int | None = Field(None, description="The same for mentions that corefer.")
    concepts: list[str] | None = Field(None, description="Their ids. Empty if none fits, and absent if nothing looked.")
    concept_names: list[str] | None = Field(None, description="One for each of the concepts.")
    concept_confidence: float | None = Field(None, description="That the concepts are right, if the mention is.")
    attributes: dict[str, bool | str] | None = Field(None, description="Those of its label, the false ones too.")
    attribute_confidences: dict[str, float] | None = Field(None, description="That each value is right as given.")


class MentionRelation(BaseModel):
    label: str
    head: int = Field(description="A place in the document's mentions, from 0.")
    tail: int
    confidence: float


class ConceptRelation(BaseModel):
    label: str
    head_concept: str = Field(description="An id. Its name is on the mentions that have it.")
    tail_concept: str
    confidence: float


class FoundDocument(BaseModel, extra="allow"):
    text: str
    mentions: list[FoundMention]
    relations: list[MentionRelation | ConceptRelation] | None = Field(None, description="If the model finds those.")


class Answer(BaseModel):
    model: str = Field(description="The version that answered.")
    documents: list[FoundDocument]


class Problem(BaseModel):
    detail: str


def create_app(scheduler: Scheduler, limits: Limits, token: str | None) -> FastAPI:
    # FastAPI's own page would fetch its script from a CDN, which many hospitals cannot reach.
    app = FastAPIOffline(
        title="RerankNER",
        version=importlib.metadata.version("rerankner"),
        redoc_url=None,
        swagger_ui_parameters={"validatorUrl": None},
    )
    for route in app.routes:
        if isinstance(route, Mount) and isinstance(route.app, StaticFiles):
            route.app = bodies.Files(directory=route.app.directory)
    app.add_middleware((metrics := Metrics(scheduler)).counting)
    guard = [Depends(_token_check(token) if token else _local_check)]
    problems = {
        400: "The body is not JSON.",
        **({401: "The bearer token is missing or wrong."} if token else {403: "The Host is not this machine."}),
        408: "The body did not arrive in time.",
        413: f"The body is over {limits.max_bytes} bytes, or holds over {limits.max_documents} documents.",
        422: "A key or a type is wrong.",
        429: "Too many requests, or too much text, is waiting already. Try again after Retry-After.",
        503: "The server is stopping, and has run out of time.",
        507: "The server's temporary folder is full or read-only.",
    }
    example = {"documents": [{"id": "n1", "text": "Pain in the left arm and leg."}]}
    described = {
        "required": True,
        "content": {"application/json": {"schema": Question.model_json_schema(), "example": example}},
    }

    @contextmanager
    def refusals() -> Iterator[None]:
        try:
            yield
        except QueueFullError as error:
            raise HTTPException(429, f"{error} Try again after Retry-After.", {"Retry-After": "1"}) from None
        except InputError as error:
            raise HTTPException(422, str(error)) from None
        except asyncio.CancelledError:  # by uvicorn, at its deadline
            raise HTTPException(503, problems[503]) from None

    async def answer(request: Request, asked: Query) -> tuple[str, list[Document]]:
        scheduler.submit(asked)
        answered = await _unless_gone(request, asked)
        metrics.documents.inc(len(asked.documents))
        return answered

    def parse_either(body: bytes) -> tuple[Query, Callable[[Sequence[Document], str], object]]:
        """The work, and how to word its answer. The body is not kept while that waits."""
        if "tasks" in (fields := fields_of(body)) and "documents" not in fields:
            project = Project.of(fields.get("label_config"), scheduler.model.labels)
            return Query(project.documents(fields["tasks"])), project.results
        return _parse(body, limits), _reply

    @app.post(
        "/predict",
        dependencies=guard,
        response_model=Answer,
        responses={status: {"model": Problem, "description": text} for status, text in problems.items()},
        openapi_extra={"requestBody": described},
    )
    async def predict(request: Request) -> Response:
        """Returns the documents in order, with what was found. Given `tasks`, it answers as Label Studio expects."""
        with refusals():
            asked, reply = parse_either(await bodies.read(request, limits.max_bytes, limits.max_selection_bytes))
            model, documents = await answer(request, asked)
        return bodies.response(jsonl.to_json(reply(documents, model)), "application/json")

    @app.post("/draw", dependencies=guard, include_in_schema=False)
    async def draw(request: Request) -> Response:
        with refusals():
            model, documents = await answer(request, _parse(await bodies.read(request, limits.max_bytes), limits))
        drawing = pages.drawing(documents, model, scheduler.model.labels)
        return bodies.response(drawing.encode(), "text/html", pages.HEADERS)

    @app.post("/setup", dependencies=guard, include_in_schema=False)
    async def set_up_label_studio(request: Request) -> dict[str, str]:
        with refusals():
            fields, model = fields_of(await bodies.read(request, limits.max_bytes)), scheduler.model
            project = Project.of(fields.get("schema"), model.labels)
        if lacking := project.lacks(model.labels):
            _log.warning("A Label Studio project gets no mentions of labels that it lacks: %s", ", ".join(lacking))
        return {"model_version": model.name}

    @app.post("/webhook", dependencies=guard, include_in_schema=False)
    async def hear_label_studio() -> dict[str, str]:
        return {}

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Needs no token."""
        model = scheduler.model
        state = {"model": model.name, "runtime": model.runtime, "waiting": scheduler.requests}
        return {"status": "ok", **state, "limits": asdict(limits)}

    @app.get("/metrics", response_class=Response)
    async def show_metrics() -> Response:
        """In Prometheus's text form. Needs no token."""
        return Response(generate_latest(metrics.registry), media_type="text/plain; version=0.0.4")

    @app.get("/", include_in_schema=False)
    async def front_page() -> HTMLResponse:
        return HTMLResponse(pages.front_page(needs_token=token is not None), headers=pages.HEADERS)

    return app


async def _unless_gone(request: Request, asked: Query) -> tuple[str, list[Document]]:
    """After the body, the only thing left to receive is that the client has gone."""
    answer, gone = asyncio.wrap_future(asked.answer), asyncio.ensure_future(request.receive())
    try:
        either: list[asyncio.Future[Any]] = [answer, gone]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not answer.done():
            raise HTTPException(_CLIENT_HAS_GONE, "The client has gone.")
        return answer.result()
    finally:
        answer.cancel()
        gone.cancel()


def _reply(documents: Sequence[Document], model: str) -> dict[str, Any]:
    return {"model": model, "documents": [*map(jsonl.to_record, documents)]}


def _parse(body: bytes, limits: Limits) -> Query:
    if len(body) > limits.max_bytes:
        raise bodies.too_large(limits.max_bytes)
    try:
        question = Question.model_validate_json(body.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")  # a misspelling is the cause
        if problem["type"] == "json_invalid":
            raise HTTPException(400, f"{problem['msg']}.") from None
        key = str(problem["loc"][0]) if problem["loc"] else "The body"
        detail = f"{key}: {problem['msg']}."
        if problem["type"] == "extra_forbidden":
            detail = f"There is no key {quote(key)}. {suggest(key, Question.model_fields)}"
        raise HTTPException(422, f'{detail} A request is {{"documents": [{{"text": "..."}}]}}.') from None
    if (count := len(question.documents)) > limits.max_documents:
        raise HTTPException(
            413, f"There are {count} documents, and the limit is {limits.max_documents}. Send fewer at a time."
        )
    source, options, documents = Source("The request", b""), ReadOptions(annotated=False), []
    for index, given in enumerate(question.documents):
        if not isinstance(given, dict | str):
            raise source.error(f"documents[{index}]", f"expected an object or a string, but found {quote(given)}.")
        record = {"text": given} if isinstance(given, str) else given
        documents.append(jsonl.to_document(source, f"documents[{index}]", record, options))
    return Query(documents, question.threshold, question.nbest, question.recall, question.flat)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _local_check(request: Request) -> None:
    """A web page can point its own name at 127.0.0.1, and would then be let in as a local user."""
    if not is_loopback(request.url.hostname or ""):
        raise HTTPException(403, "With no token, only localhost is served. Behind a proxy, set RERANKNER_TOKEN.")


def _token_check(token: str) -> Any:
    async def check(
        request: Request,
        bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))],
    ) -> None:
        given = bearer.credentials.encode() if bearer else _password(request)
        if given is None or not secrets.compare_digest(given, token.encode()):
            problem = "The token is wrong." if given else "Send the server's token, as `Authorization: Bearer TOKEN`."
            raise HTTPException(401, problem, {"WWW-Authenticate": "Bearer"})

    return check


def _password(request: Request) -> bytes | None:
    """Of Basic authentication, which is all that Label Studio can send."""
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    with suppress(ValueError):
        return b64decode(encoded, validate=True).partition(b":")[2] if scheme.lower() == "basic" else None
    return None
