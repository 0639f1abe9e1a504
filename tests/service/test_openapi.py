"""Requests generated from the service's own schema, valid and not, never meet a server error."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from tests.service.support import in_process, rows

CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]


@pytest.mark.parametrize("mode", list(schemathesis.GenerationMode), ids=lambda mode: mode.value)
def test_no_request_meets_a_server_error(tmp_path, mode):
    with in_process(data_dir=tmp_path) as api:
        schema = schemathesis.openapi.from_url(str(api.client.base_url.join("/openapi.json")))
        operations = [result.ok() for result in schema.get_all_operations()]
        assert len(operations) >= 17
        for operation in operations:
            if operation.path not in ("/healthz", "/readyz", "/metrics", "/key"):  # no inputs
                api.update(rows("default", 30, weather=True))
                fuzz(operation, mode)


def fuzz(operation, mode):
    @settings(
        max_examples=15,
        deadline=None,
        derandomize=True,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(operation.as_strategy(mode), st.booleans())
    def send(case, known_series):
        if known_series and case.path_parameters:
            case.path_parameters["id"] = "default"
        case.validate_response(case.call(timeout=300), checks=CHECKS)

    send()
