"""The routes."""

import asyncio
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import Annotated, Any

from fastapi import Body, FastAPI, Query, Request
from fastapi.responses import FileResponse, HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect

from here_gluon import __version__
from here_gluon.explain.explanation import Explanation
from here_gluon.inference.results import Result
from here_gluon.serve import schema
from here_gluon.serve.batcher import DynamicBatcher
from here_gluon.serve.errors import ERROR_RESPONSES, EXCEPTION_HANDLERS
from here_gluon.serve.examples import build_examples
from here_gluon.serve.topic_search import TopicSearch
from here_gluon.tagger import Tagger

STATIC_DIRECTORY = Path(__file__).parent / "static"
LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")
CONTENT_SECURITY_POLICY = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; frame-ancestors 'none'"


async def _cancel_on_disconnect[T](request: Request, coroutine: Coroutine[Any, Any, T]) -> T:
    """Await `coroutine` unless the client disconnects first. The body has been read, so no other message can arrive."""
    work = asyncio.create_task(coroutine)
    disconnect = asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([work, disconnect], return_when=asyncio.FIRST_COMPLETED)
        if not work.done():
            raise ClientDisconnect
        return work.result()
    finally:
        work.cancel()
        disconnect.cancel()


def _convert_question(question: schema.Question | str, number: int) -> dict[str, Any]:
    if isinstance(question, str):
        return {"id": number, "title": question}
    return {"id": number if question.id in (None, "") else question.id, "title": question.title, "body": question.body}


def _add_model_routes(app: FastAPI, batcher: DynamicBatcher, examples: list[str]) -> None:
    tag_example = Body(examples=[{"title": examples[0], "top_k": 5, "paths": True}])
    batch_example = Body(examples=[{"questions": [examples[0], {"id": "q2", "title": examples[-1]}]}])
    explain_example = Body(examples=[{"title": examples[0]}])

    @app.post("/tag", response_model=Result)
    async def tag_question(body: Annotated[schema.TagRequest, tag_example], request: Request) -> JSONResponse:
        """The best topics of one question."""
        (result,) = await _cancel_on_disconnect(request, batcher.tag_questions([_convert_question(body, 1)], body))
        return JSONResponse(result)

    @app.post("/tag/batch", response_model=schema.BatchResponse)
    async def tag_batch(body: Annotated[schema.BatchRequest, batch_example], request: Request) -> JSONResponse:
        """One result per question, in order."""
        questions = [_convert_question(question, number) for number, question in enumerate(body.questions, 1)]
        return JSONResponse({"results": await _cancel_on_disconnect(request, batcher.tag_questions(questions, body))})

    @app.post("/explain", response_model=Explanation)
    async def explain_topic(body: Annotated[schema.ExplainRequest, explain_example], request: Request) -> JSONResponse:
        """The word attributions of one topic."""
        return JSONResponse((await _cancel_on_disconnect(request, batcher.explain_question(body))).to_dict())

    @app.post("/explain/html", response_class=HTMLResponse)
    async def render_explanation(body: Annotated[schema.ExplainRequest, explain_example], request: Request) -> str:
        """The same, as a self-contained page."""
        return (await _cancel_on_disconnect(request, batcher.explain_question(body))).to_html()


def _add_metadata_routes(app: FastAPI, tagger: Tagger, min_score: float | None, examples: list[str]) -> None:
    search = TopicSearch(tagger.graph)
    description = schema.ModelResponse(
        model=tagger.metadata["model"],
        topics=len(tagger.graph),
        unseen=int(tagger.topics.unseen.sum()),
        reads_bodies=tagger.reads_bodies,
        takes_new_topics=tagger.model.ranks_unseen,
        min_score=min_score,
        examples=examples,
        notice=tagger.metadata["notice"],
    )

    @app.get("/topics", response_model=schema.TopicSearchResponse)
    def search_topics(
        q: Annotated[str, Query(max_length=schema.MAX_NAME_LENGTH)] = "",
        limit: Annotated[int, Query(ge=1, le=schema.MAX_RESULT_COUNT)] = 20,
    ) -> Any:
        """Topics whose name, synonyms or id contain every word of `q`: exact matches first, then prefix matches."""
        total, indices = search.find_topics(q, limit)
        topics = [vars(tagger.graph.topics[index]) | {"path": tagger.get_path_names(index)} for index in indices]
        return {"total": total, "topics": topics}

    @app.get("/model")
    async def describe_model() -> schema.ModelResponse:
        """The served model. This responds even while the model is busy, so it suits a health check."""
        return description


def create_app(tagger: Tagger, hosts: Sequence[str] = LOOPBACK_HOSTS, min_score: float | None = None) -> FastAPI:
    """Return the application. `hosts`, the accepted Host headers, prevent DNS rebinding; `min_score` is a default."""
    app = FastAPIOffline(
        title="here-gluon",
        version=__version__,
        redoc_url=None,
        responses=ERROR_RESPONSES,
        swagger_ui_parameters={"validatorUrl": None},  # Swagger would otherwise load a badge from its own site.
        exception_handlers=EXCEPTION_HANDLERS,
    )
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=schema.MAX_REQUEST_BYTES)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts)
    examples = build_examples(tagger)
    _add_model_routes(app, DynamicBatcher(tagger, min_score), examples)
    _add_metadata_routes(app, tagger, min_score, examples)
    app.mount("/static", StaticFiles(directory=STATIC_DIRECTORY))

    @app.get("/", include_in_schema=False)
    async def get_page() -> FileResponse:
        return FileResponse(
            STATIC_DIRECTORY / "index.html", headers={"Content-Security-Policy": CONTENT_SECURITY_POLICY}
        )

    return app
