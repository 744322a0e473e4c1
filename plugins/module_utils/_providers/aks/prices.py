"""List prices of Linux machines, from Azure's Retail Prices API, which takes no login."""

from __future__ import annotations

import os
import re

from ..._core.errors import MissingLibraryError, TransientError, sentence

_URL = "https://prices.azure.com/api/retail/prices"
_SECONDS = 4
_OTHER_PRODUCTS = re.compile("windows|cloud ?services|low priority", re.IGNORECASE)


def hourly_prices(region: str, size: str, *, verify: bool) -> dict[bool, float]:
    """US dollars, by whether the machine is a spot one. It tries once."""
    try:
        import requests
    except ImportError as error:
        raise MissingLibraryError("requests") from error
    terms = {"serviceName": "Virtual Machines", "priceType": "Consumption", "armRegionName": region, "armSkuName": size}
    query = {"$filter": " and ".join(f"{name} eq '{value}'" for name, value in terms.items())}
    try:
        reply = requests.get(os.environ.get("AZURE_PRICES_URL") or _URL, query, timeout=_SECONDS, verify=verify)
        reply.raise_for_status()
        prices = [
            (float(row["retailPrice"]), "Spot" in row["meterName"])
            for row in reply.json()["Items"]
            if not _OTHER_PRODUCTS.search(f"{row['productName']} {row['meterName']}")
        ]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise TransientError(f"Cannot read Azure's prices: {sentence(error)}", "Give them in gpu_prices.") from error
    # Of several meters, the dearest stays.
    return {is_spot: price for price, is_spot in sorted(prices)}
