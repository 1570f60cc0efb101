"""A what-if as one self-contained page."""

from hindcast.core.whatif import summary
from hindcast.core.whatif.measures import Forecast
from hindcast.store.report.look import environment, short_name


def forecast_page(forecast: Forecast, log_name: str) -> str:
    template = environment().get_template("forecast.html")
    return template.render(name=short_name(log_name), forecast=forecast, summary=summary)
