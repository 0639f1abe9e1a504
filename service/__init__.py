"""The service behind the `bone` command. Its modules are internal: any release may change them."""

import gc
import os
import zoneinfo

# The matrices of a fit are small. More threads mostly wait for each other, at five times the cost.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# Imports, tracing and batches all make thousands of objects, and leave little garbage.
gc.set_threshold(50_000)

# Use the pinned `tzdata`. The system's files may be older, and would come first.
zoneinfo.reset_tzpath(())
