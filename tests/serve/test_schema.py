"""The server against its own OpenAPI document."""

import json

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from here_gluon.serve.schema import MAX_REQUEST_BYTES

CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
POST_PATHS = ["/tag", "/tag/batch", "/explain", "/explain/html"]
OPERATIONS = [*(("POST", path) for path in POST_PATHS), ("GET", "/topics"), ("GET", "/model")]


@pytest.fixture(scope="module")
def document(client):
    return client.get("/openapi.json").json()


@pytest.fixture(scope="module")
def api(document):
    return schemathesis.openapi.from_dict(document)


@pytest.mark.parametrize(("method", "path"), OPERATIONS)
def test_generated_requests_get_documented_responses(api, client, method, path):
    @settings(
        max_examples=10,
        deadline=None,
        derandomize=True,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(api[path][method].as_strategy())
    def check_case(case):
        content = json.dumps(case.body) if method == "POST" else None
        headers = {"Content-Type": "application/json"}
        response = client.request(method, path, params=case.query, content=content, headers=headers)
        case.validate_response(response, checks=CHECKS)

    check_case()


@pytest.mark.parametrize("path", POST_PATHS)
def test_the_example_and_each_error_match_the_document(api, document, client, path):
    (example,) = document["paths"][path]["post"]["requestBody"]["content"]["application/json"]["schema"]["examples"]
    headers = {"Content-Type": "application/json"}
    responses = [
        client.post(path, json=example),
        client.post(path, json=example, headers={"Host": "site.example"}),
        client.post(path, content=b'{"title": "\xff"}', headers=headers),
        client.post(path, content=b" " * (MAX_REQUEST_BYTES + 1), headers=headers),
        client.post(path, json={}),
        client.post(path, json=example | {"under": ["nothing"]}),
    ]
    assert [response.status_code for response in responses] == [200, 400, 400, 413, 422, 422]
    assert '"reason"' not in responses[0].text
    for response in responses:
        api[path]["POST"].Case().validate_response(response, checks=CHECKS)
