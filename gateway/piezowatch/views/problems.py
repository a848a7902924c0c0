"""What is wrong with the gateway itself, in sentences for the page and for `status`."""

from piezowatch.views.health import Health
from piezowatch.views.wording import counted


def problems(health: Health) -> list[tuple[str, str]]:
    """Pairs of a tone and a sentence, gravest first."""
    found = [
        (not health.subscribed, "critical", "No frames can arrive, for want of the broker", health.mqtt_error),
        (not health.storing, "critical", "Frames cannot be stored, and wait at the broker", health.store_error),
        (health.store_recovered, "critical", "Results were lost", health.store_recovered),
        (
            health.influxdb == "failing",
            "warning",
            f"InfluxDB is not taking points, and {health.backlog:,} wait here",
            health.influxdb_error,
        ),
        (health.refused, "warning", f"InfluxDB refused {counted(health.refused, 'point')}, kept here", None),
        (health.reload_error, "warning", "The last reload failed, so the earlier settings hold", health.reload_error),
        (not health.clock_synchronised, "warning", "The gateway's clock is not synchronised", None),
    ]
    return [(tone, f"{what}: {cause}" if cause else f"{what}.") for wrong, tone, what, cause in found if wrong]
