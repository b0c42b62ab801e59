"""What the tests of `report --from` share."""

import time

START = 1772442000


def clock(layout, seconds):
    return time.strftime(layout, time.gmtime(START + seconds))


def text_of(*lines):
    return "".join(f"{line}\n" for line in lines)


def loads(report):
    return [gpu["mean_utilization_percent"] for gpu in report["gpus"]]


def codes(report):
    return [finding["code"] for finding in report["findings"]]
