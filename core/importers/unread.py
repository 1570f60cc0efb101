"""Files that people bring but that cannot be imported, named for what they are."""

import re

from msgspec import Struct

from hindcast.core.config.parser import YARN_QUEUE_FILE
from hindcast.core.importers.yunikorn.formats import CONSOLE_START

_BRING_DUMP = "save /ws/v1/fullstatedump instead, which holds all of it at one moment"
_BRING_LOG = "bring the ResourceManager's own log instead, usually hadoop-*-resourcemanager-*.log"
_YARN_REPLIES = "apps?|nodes?|scheduler|appAttempts|clusterMetrics|appStatInfo"


class UnreadFile(Struct, frozen=True):
    what: str  # and what to do instead, if there is something to say
    pattern: str  # is searched for in the file's head
    misleads: bool = False  # it could pass for a format that is read, as by quoting whole log lines

    def matches(self, head: str) -> bool:
        return re.search(self.pattern, head) is not None


UNREAD_FILES = (
    UnreadFile("a SQLite database", "\\A(?:SQLite format 3\0|7\x7f\x06)", misleads=True),
    UnreadFile(
        "an archive, to be unpacked first", r"(?s)\A(?:PK\x03\x04|.{200,257}ustar[\0 ])", misleads=True
    ),
    UnreadFile("an empty list, such as the usage of no group", r"\A\s*(?:\[\s*]|null)\s*\Z"),
    UnreadFile(
        "a list in which Kubernetes found nothing", r'\A\s*\{[^[]{0,200}"items": ?\[\]|(?m:^items: \[\])'
    ),
    UnreadFile(
        "the table AKSAudit in rows and columns; save it with `az monitor log-analytics query -o json`",
        r'\A.*\bAuditId\b.*\bObjectRef\b|"name": ?"AuditId"',
    ),
    UnreadFile("a web page", r"(?i)\A\s*<(?:!doctype )?html", misleads=True),
    # YuniKorn and Kubernetes
    UnreadFile("a queue configuration, which goes with --config", r"(?m)^ *partitions: *\r?$"),
    UnreadFile(
        "a console log without logger names, as of YuniKorn 1.3 and earlier; only 1.4 and later can be read",
        CONSOLE_START + r"\s*(?:scheduler/(?:partition|context)|objects/(?:application|queue))\.go:",
    ),
    UnreadFile(f"YuniKorn's REST reply about queues; {_BRING_DUMP}", r'"queuename": ?"'),
    UnreadFile(f"YuniKorn's REST reply about applications; {_BRING_DUMP}", r'"applicationState": ?"'),
    UnreadFile(f"YuniKorn's REST reply about nodes; {_BRING_DUMP}", r'"nodeID": ?"[^"]*",\s*"hostName"'),
    UnreadFile(f"YuniKorn's REST reply about partitions; {_BRING_DUMP}", r'"nodeSortingPolicy": ?\{'),
    UnreadFile(
        "Prometheus' metrics, which hold no history; bring the scheduler's log instead",
        r"(?m)^# TYPE \w+ \w+",
    ),
    UnreadFile(
        "kubectl's output for people; run `kubectl get` again with -A -o json",
        r"(?m)^(?:(?:NAMESPACE +)?(?:NAME +(?:READY|STATUS) |LAST SEEN )|Name: +\S+\r?\n(?:Namespace|Roles): )",
    ),
    # YARN
    UnreadFile(f"a YARN configuration, which is not read; {_BRING_LOG}", rf"\A{YARN_QUEUE_FILE}"),
    UnreadFile(
        f"a reply of YARN's REST API (/ws/v1/cluster), which holds no history; {_BRING_LOG}",
        rf'\A\s*(?:\{{\s*"(?:{_YARN_REPLIES})"\s*:\s*(?:\{{|null)|<\?xml[^>]*>\s*<(?:{_YARN_REPLIES})\b)'
        r'|\A\s*\{\s*"clusterInfo"\s*:\s*\{[^{}]*"resourceManagerVersion"',
        misleads=True,
    ),
    UnreadFile(
        f"a Hadoop daemon's JMX metrics, which hold no history; {_BRING_LOG}", r'"name" ?: ?"Hadoop:service='
    ),
    UnreadFile(
        f"the output of the `yarn` command, which holds no history; {_BRING_LOG}",
        r"Total number of applications|Total Nodes:|Application Report :|Node Report :|Queue Information :",
    ),
    UnreadFile(
        f"an application's own log, as from `yarn logs`; {_BRING_LOG}",
        r"(?m)^(?:Container: container_|LogType:)|\b(?:MRAppMaster|YarnAllocator|DAGAppMaster)\b",
    ),
    UnreadFile(
        f"a NodeManager's log; {_BRING_LOG}",
        r"Starting NodeManager|yarn\.server\.nodemanager\.|\b(?:NodeStatusUpdaterImpl|ContainerManagerImpl)\b",
    ),
    UnreadFile(
        f"the log of another of Hadoop's programs; {_BRING_LOG}",
        r"STARTUP_MSG: Starting (?!ResourceManager)| (?:INFO|WARN) +org\.apache\.hadoop\.(?:hdfs|mapreduce)\.",
    ),
)
