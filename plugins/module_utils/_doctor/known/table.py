"""The table of known causes. Within a rank an earlier row wins, so a cause stands before its consequences."""

from __future__ import annotations

from .rows import (
    cluster,
    cuda,
    downloads,
    driver,
    exporter,
    frameworks,
    hardware,
    kinds,
    nccl,
    operands,
    operator,
    partitions,
    plugin,
    runtime,
    system,
)

SECTIONS = {
    "GPUs and their links": hardware.ROWS,
    "The driver's build and modules": driver.ROWS,
    "The driver's downloads and installers": downloads.ROWS,
    "Starting a container": runtime.ROWS,
    "Toolkit, validator and feature discovery": operands.ROWS,
    "Device plugin": plugin.ROWS,
    "MIG manager and DRA driver": partitions.ROWS,
    "DCGM and its exporter": exporter.ROWS,
    "The node's system": system.ROWS,
    "Images, controllers and nodes that do not come": cluster.ROWS,
    "The GPU Operator": operator.ROWS,
    "CUDA in a workload": cuda.ROWS,
    "Images and frameworks": frameworks.ROWS,
    "NCCL in a workload": nccl.ROWS,
    "Kinds of error": kinds.ROWS,
}
TABLE = tuple(sorted((row for rows in SECTIONS.values() for row in rows), key=lambda row: row.rank))
BY_NAME = {row.name: row for row in TABLE}
