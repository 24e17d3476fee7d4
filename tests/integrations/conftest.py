import bench.loopback  # noqa: F401 - before anything imports Ray
