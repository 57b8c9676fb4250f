"""Up to version 3, stored data had unknown noise only if they held an `estimate`."""

from typing import Any


def migrate_noise(fields: dict[str, Any]) -> dict[str, Any]:
    """Record how the stored data's noise was treated, and write in the σ of 1 that was implied."""
    data, noise = fields.get("data"), fields.get("noise", {})
    if not isinstance(data, dict) or data.get("family", "gaussian") != "gaussian":
        return fields
    if data.get("estimate") and data.get("rows", "repeats") == "repeats":
        return fields | {"data": data | {"estimate_noise": True}}
    fields = fields | {"data": data | {"estimate": None, "estimate_noise": False}}
    if isinstance(noise, dict) and noise.get("family", "gaussian") == "gaussian":
        return fields | {"noise": {"sigma": 1} | noise}
    return fields
