import os

import bone_service  # noqa: F401 (it tunes NumPy and the collector, and so comes first)

# isort: split
import jax
import pytest
import structlog

from tests import servers
from tests.open_meteo import OpenMeteo

pytest.register_assert_rewrite("tests.service.support", "tests.service.chaos")

# Tests and the services that they start share compiled programs, within a run and between runs.
# The folder is part of every key. Without the variable, a command under test would change it.
os.environ["JAX_COMPILATION_CACHE_DIR"] = servers.COMPILATION_CACHE
jax.config.update("jax_compilation_cache_dir", servers.COMPILATION_CACHE)
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
jax.config.update("jax_traceback_in_locations_limit", 0)  # as the commands set it
# Most of the suite's time is compilation, which XLA's older emitters do in under half the time.
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")
# By default each logged traceback is drawn with its locals, which takes ten seconds.
structlog.configure([structlog.processors.format_exc_info, structlog.processors.KeyValueRenderer()])


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes the library's tests, so that the other compiles the forecaster alone.

    Groups start largest first, so the few slow tests of `deploy` share one, or they would end last.
    Those of `web` share a browser.
    """
    for item in items:
        folder = item.path.parent.name
        group = folder if folder in ("core", "deploy", "web") else item.path.stem
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(autouse=True, scope="session")
def _no_inherited_settings():
    """No test may write to a developer's own BONE_REDIS_URL, or call the real Open-Meteo."""
    with pytest.MonkeyPatch.context() as patch, OpenMeteo() as weather:
        for name in [name for name in os.environ if name.startswith("BONE_")]:
            patch.delenv(name)
        for name, url in weather.settings.items():
            patch.setenv(f"BONE_{name.upper()}", url)
        yield


@pytest.fixture(scope="session")
def redis_server(tmp_path_factory):
    """One Redis for the tests that do it no harm. Each keeps to a prefix of its own."""
    with servers.Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server
