"""The way from SES to the publish function, in the templates."""

from farwatch.backends.queues import PAGES
from tests.support.backends import NAMES


def test_bounces_and_complaints_reach_the_queue_that_publish_reads(templates):
    home = templates["home"]
    [events] = home.of("SES::ConfigurationSetEventDestination").values()
    name = home.target(events["ConfigurationSetName"])["Name"]
    for function in ("api", "notify", "publish"):
        assert home.functions[function]["Environment"]["Variables"]["FARWATCH_MAIL_CONFIGURATION_SET"] == name
    assert events["EventDestination"]["MatchingEventTypes"] == ["bounce", "complaint"]
    topic = events["EventDestination"]["SnsDestination"]["TopicARN"]
    [subscription] = [each for each in home.of("SNS::Subscription").values() if each["TopicArn"] == topic]
    assert home.target(subscription["Endpoint"])["QueueName"] == NAMES.queue(PAGES)
    assert subscription["RawMessageDelivery"]
    assert subscription["FilterPolicyScope"] == "MessageBody"
    assert subscription["FilterPolicy"] == {"eventType": ["Bounce", "Complaint"]}


def test_only_our_configuration_set_may_publish_and_its_policy_comes_first(templates):
    home = templates["home"]
    [(destination, events)] = home.of("SES::ConfigurationSetEventDestination").items()
    topics = [events["EventDestination"]["SnsDestination"]["TopicARN"]]
    [(name, policy)] = [each for each in home.of("SNS::TopicPolicy").items() if each[1]["Topics"] == topics]
    [allowed] = [each for each in policy["PolicyDocument"]["Statement"] if each["Effect"] == "Allow"]
    source = allowed["Condition"]["StringEquals"]["AWS:SourceArn"]
    assert source.endswith(f"{NAMES.account}:configuration-set/{NAMES.mail_configuration_set}")
    assert name in home.resources[destination]["DependsOn"]
