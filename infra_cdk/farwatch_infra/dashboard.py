"""One CloudWatch dashboard, drawn from the metrics that AWS publishes free of charge."""

import aws_cdk as cdk
from aws_cdk import aws_cloudwatch as cloudwatch

from farwatch.backends.queues import QUEUES
from farwatch_functions.catalogue import FUNCTIONS
from farwatch_infra.alarms import own_metric
from farwatch_infra.stack import Stack


def add_dashboard(stack: Stack, alarms: list[cloudwatch.Alarm]) -> None:
    names = stack.names

    def placed(name: str, regional: bool) -> list[tuple[str, str]]:
        regions = stack.settings.regions if regional else [names.home_region]
        return [(f"{name} {region}" if regional else name, region) for region in regions]

    functions = [
        ("AWS/Lambda", {"FunctionName": f"{names.prefix}-{name}"}, label, region)
        for name, function in FUNCTIONS.items()
        for label, region in placed(name, function.regional)
    ]
    queues = [
        ("AWS/SQS", {"QueueName": names.queue(queue)}, label, region)
        for queue in QUEUES
        for label, region in placed(queue.name, queue.regional)
    ]

    def graph(
        title: str, sources: list[tuple[str, dict[str, str], str, str]], metric: str, statistic: str
    ) -> cloudwatch.GraphWidget:
        metrics = [
            cloudwatch.Metric(
                namespace=namespace,
                metric_name=metric,
                dimensions_map=dimensions,
                label=label,
                region=region,
                statistic=statistic,
            )
            for namespace, dimensions, label, region in sources
        ]
        return cloudwatch.GraphWidget(title=title, left=metrics, width=8)

    own = [own_metric(stack, name, minutes=5) for name in ("StaleLocations", "MissedChecks", "SetAside")]
    cloudwatch.Dashboard(
        stack,
        "dashboard",
        dashboard_name=f"{names.prefix}-{names.home_region}",
        default_interval=cdk.Duration.hours(6),
        widgets=[
            [cloudwatch.AlarmStatusWidget(title="Alarms", alarms=alarms, width=24)],
            [
                graph("Oldest message (s)", queues, "ApproximateAgeOfOldestMessage", "Maximum"),
                graph("Invocations", functions, "Invocations", "Sum"),
                graph("Longest run (ms)", functions, "Duration", "Maximum"),
            ],
            [
                graph("Errors", functions, "Errors", "Sum"),
                graph("Throttles", functions, "Throttles", "Sum"),
                cloudwatch.GraphWidget(title="Stale locations, and work set aside", left=own, width=8),
            ],
        ],
    )
