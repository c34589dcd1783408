from tests.offline import cache, loopback_only, server  # noqa: F401
