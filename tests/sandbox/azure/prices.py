"""The Retail Prices API, which takes no login."""

from __future__ import annotations

import re
from urllib.parse import parse_qsl

from tests.sandbox.azure.sizes import LOCATION, SIZES, VmSize
from tests.sandbox.azure.wire import Json, reply
from tests.sandbox.cloudkit import HttpRequest, HttpResponse

PRICES_PATH = "/api/retail/prices"


def retail_prices(request: HttpRequest) -> HttpResponse:
    """The filter's values are compared with their case."""
    terms = re.findall(r"(\w+) eq '([^']*)'", dict(parse_qsl(request.query)).get("$filter", ""))
    wanted = {"type" if name == "priceType" else name: value for name, value in terms}
    items = [row for size in SIZES.values() for row in _rows(size) if wanted.items() <= row.items()]
    return reply(200, {"BillingCurrency": "USD", "Items": items, "NextPageLink": None, "Count": len(items)})


def _rows(size: VmSize) -> list[Json]:
    """The prices are made up."""
    short, linux = size.name.removeprefix("Standard_"), size.cores / 20 + size.gpus
    meters = (
        ("Virtual Machines N Series Windows", "", "Consumption", 1.5),
        ("Virtual Machines N Series Windows", " Spot", "Consumption", 0.6),
        ("N Series Cloud Services", "", "Consumption", 1.4),
        ("Virtual Machines N Series", " Low Priority", "Consumption", 0.2),
        ("Virtual Machines N Series", "", "Reservation", 5000),
        ("Virtual Machines N Series", "", "Consumption", 1),
        ("Virtual Machines N Series", " Spot", "Consumption", 0.25),
    )
    return [
        {
            "currencyCode": "USD",
            "retailPrice": round(linux * factor, 4),
            "armRegionName": LOCATION,
            "armSkuName": size.name,
            "meterName": short + meter,
            "productName": product,
            "serviceName": "Virtual Machines",
            "unitOfMeasure": "1 Hour",
            "type": kind,
        }
        for product, meter, kind, factor in meters
    ]
