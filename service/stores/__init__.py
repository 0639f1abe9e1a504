"""Where series live: Redis, or SQLite when no Redis is configured."""

from ..errors import Invalid
from ..settings import Settings
from .base import Store
from .redis import RedisStore
from .sqlite import SQLiteStore


def open_store(settings: Settings, create: bool = True, prepare: bool = True) -> Store:
    """Unless told to `prepare` it for writing, a file of an earlier release is left as it is."""
    if settings.redis_url is None:
        path = settings.data_dir.expanduser() / "bone.sqlite"
        if not (create or path.exists()):
            raise Invalid(f"There is no store at {path}. Check BONE_DATA_DIR or BONE_REDIS_URL.")
        return SQLiteStore(path, "rwc" if prepare else "rw")
    return RedisStore(
        settings.redis_url.get_secret_value(),
        prefix=settings.redis_prefix,
        timeout=settings.redis_timeout,
        wait_replicas=settings.redis_wait_replicas,
    )
