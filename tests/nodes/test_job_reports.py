"""What an agent does with a report on a job that the deployment will not take."""

from farwatch.results.job import Report
from farwatch_cli.agent import jobs
from farwatch_cli.agent.link import UploadTooLarge


def test_a_report_that_is_too_large_is_dropped_with_one_line(caplog):
    def post(path, report):
        raise UploadTooLarge

    jobs.Jobs(post, engine=None)._send(Report(1, "default", "j1", []))
    assert caplog.messages == ["dropped a report of job j1: it was refused as too large"]
