"""AWS's list prices for an hour of a Linux machine, in US dollars."""

from __future__ import annotations

import json
from datetime import UTC, datetime

from ..._core.errors import GpuReadyError
from ..._model.market import Machine
from .session import Aws

_PLAIN_LINUX = {
    "operatingSystem": "Linux",
    "tenancy": "Shared",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
}


def on_demand(aws: Aws, instance_type: str) -> float | None:
    # Their credentials do not open the price list.
    if aws.region.startswith(("cn-", "eusc-")) or "-gov-" in aws.region or "-iso" in aws.region:
        return None
    terms = {"instanceType": instance_type, "regionCode": aws.region, **_PLAIN_LINUX}
    action = f"look up the price of {instance_type}"
    filters = [{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in terms.items()]
    products = aws.pages(
        "pricing", "get_products", action, "PriceList", briefly=True, ServiceCode="AmazonEC2", Filters=filters
    )
    try:
        found = {
            float(dimension["pricePerUnit"]["USD"])
            for product in products
            for term in json.loads(product)["terms"].get("OnDemand", {}).values()
            for dimension in term["priceDimensions"].values()
            if dimension["unit"] == "Hrs"
        }
    except (ValueError, KeyError) as error:
        raise GpuReadyError(f"Cannot {action}: the list has an unknown form.", "Give it in gpu_prices.") from error
    return max(found, default=0) or None


def spot(aws: Aws, machine: Machine) -> float | None:
    if aws.region.startswith(("cn-", "eusc-")):  # in another currency
        return None
    history = aws.pages(
        "ec2",
        "describe_spot_price_history",
        f"look up the spot price of {machine.type}",
        "SpotPriceHistory",
        briefly=True,
        InstanceTypes=[machine.type],
        ProductDescriptions=["Linux/UNIX"],
        StartTime=datetime.now(UTC),
    )
    latest = {
        each["AvailabilityZone"]: float(each["SpotPrice"])
        for each in sorted(history, key=lambda each: each["Timestamp"])
    }
    return max((price for zone, price in latest.items() if not machine.zones or zone in machine.zones), default=None)
