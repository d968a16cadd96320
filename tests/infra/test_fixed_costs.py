from farwatch_cli.cost import model
from farwatch_cli.cost.usage import MONTH_S
from farwatch_cli.cost.workload import workload_of


def test_the_estimate_counts_the_alarms_metrics_dashboards_and_polled_queues_that_are_deployed(
    templates, settings
):
    def deployed(kind):
        return [found for template in templates.values() for found in template.of(kind).values()]

    watching, alarms = model.watching(settings), deployed("CloudWatch::Alarm")
    assert watching.of("watching", "alarms") == len(alarms)
    # Silence is the normal state of a custom metric, so none is published, or billed, while all is well.
    own = [alarm for alarm in alarms if alarm["Namespace"] == "Farwatch"]
    assert {alarm["TreatMissingData"] for alarm in own} == {"notBreaching"}
    assert watching.of("watching", "dashboards") == len(deployed("CloudWatch::Dashboard"))
    polls = sum(model.idle_queues(workload_of([], settings)).counts.values())
    assert polls == len(deployed("Lambda::EventSourceMapping")) * model.POLLERS * MONTH_S / 20
