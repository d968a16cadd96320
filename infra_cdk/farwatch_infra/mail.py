"""How SES's bounces and complaints reach the publish function. Nothing here has a monthly price."""

from aws_cdk import aws_iam as iam
from aws_cdk import aws_ses as ses
from aws_cdk import aws_sns as sns
from aws_cdk.aws_sns_subscriptions import SqsSubscription

from farwatch.backends.queues import PAGES
from farwatch_infra.stack import Stack, acknowledge


def add_mail_feedback(stack: Stack) -> None:
    """Add the queues and functions first."""
    name = stack.names.mail_configuration_set
    configuration = ses.CfnConfigurationSet(
        stack,
        "mail",
        name=name,
        # Without COMPLAINT: SES would withhold alerts from someone who had only marked other mail as spam.
        suppression_options=ses.CfnConfigurationSet.SuppressionOptionsProperty(suppressed_reasons=["BOUNCE"]),
    )
    for function in stack.functions.values():  # SES refuses mail that names a set which does not exist yet.
        function.node.add_dependency(configuration)
    topic = sns.Topic(stack, "mail-feedback", topic_name=f"{name}-feedback", enforce_ssl=True)
    acknowledge(topic, "SNS2", "SES cannot publish under SNS's own key, and a key of ours costs $1 a month.")
    source = f"arn:aws:ses:{stack.region}:{stack.account}:configuration-set/{name}"
    topic.add_to_resource_policy(
        iam.PolicyStatement(
            principals=[iam.ServicePrincipal("ses.amazonaws.com")],
            actions=["sns:Publish"],
            resources=[topic.topic_arn],
            conditions={"StringEquals": {"AWS:SourceAccount": stack.account, "AWS:SourceArn": source}},
        )
    )
    # SES also publishes a line of plain text when it tries the topic. The filter keeps that out.
    events = sns.FilterOrPolicy.filter(
        sns.SubscriptionFilter.string_filter(allowlist=["Bounce", "Complaint"])
    )
    topic.add_subscription(
        SqsSubscription(
            stack.queues[PAGES],
            raw_message_delivery=True,
            filter_policy_with_message_body={"eventType": events},
        )
    )
    destination = ses.CfnConfigurationSetEventDestination
    published = destination(
        stack,
        "mail-events",
        configuration_set_name=configuration.ref,
        event_destination=destination.EventDestinationProperty(
            enabled=True,
            matching_event_types=["bounce", "complaint"],
            sns_destination=destination.SnsDestinationProperty(topic_arn=topic.topic_arn),
        ),
    )
    published.node.add_dependency(topic)  # And so on its policy, without which SES refuses the topic.
