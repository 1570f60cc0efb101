"""What is known to name nothing of a cluster's own, and so may stay."""

from enum import StrEnum

from hindcast.core.model.constraints import ANY_ADDRESS, NAMESPACE_NAME, NODE_NAME
from hindcast.core.model.events import notes

_PROSE = """
    a abandoned about above accept accepted access account acl action activate activated activating
    activation active add added admin admit admits affinity after again against alive all alloc allocate
    allocated allocating allocation allocations allowed already also am amount an and annotation another
    anti any api app application applications apps are argument arrival as ask asks assigned at attach
    attempt audit available average back batch batches be because become been before began begins begun
    behind being belongs below between bind binder binding blocked book books both bound broken buffer built
    busy but by call called came can cancelled cannot capability capacity captured case cause change changed
    check checked child children claim claims clean cleaned cleanup clear close cluster code come commit
    completed completing config configuration configured confirmed conflict connection console constraint
    constraints container containers context continue cordoned core corrects corresponding could count
    counts covers create created creation current currently cycle damaged deactivating deallocate
    decommissioned decommissioning decrease decreased default defined delete deleted delta denied
    description destination detail details did didn different directory disallowed disk disks do does doesn
    domain done down drained draining due dump duplicate during dynamic each early effective either else
    empty end ended ends enforced enough entry equal error event events every evicted exceed exceeded
    exceeds excess excludes exist existing exists exit expected expired expiry fail failed failing failure
    fairly fallback fallen false far file files final find finish finished finishing first fit fits
    following for forbade forbids force foreign found free from full gang gap gate gated gates gave get
    getting given global goes gone grace greater group groups guarantee guaranteed guarantees had handle
    hard has have headroom health healthy hearing heartbeat heartbeats held help helpful here high history
    hold holds host how id ids ignored ignoring immediate in inactive incoming increase increased inflight
    info initialized inside instance instead insufficient into invalid is issue it item its itself just keep
    keeps kept key kill killing kind known label larger last late later launch launched launching leaf leak
    leaked lease least leave left less let level levels lifetime like limit limits line lines list listed
    lists live local locality log long longer look lost low made make malformed manager many map marked
    master masters match matched matching max max-parallel-apps maxapplications maximum may meet member
    members message met metrics min minimum missing mode more most move moved much must name named namespace
    nano needed needs neither never new next nil no node nodes none nor normal not note nothing now null
    number object occupied of off offset ok old on once one ones only open operation or order original
    originating originator orphan other out outside over overcommitted own parallel parent part partition
    partitions parts pass passed passes past path pending per percent percentage persistent phase placed
    placeholder placeholders placement places plugin pod pods policy port ports positive possible
    precondition preconditions predicate predicates preempted preempting preemption preemptor present
    pressure previous priority processed progress proposal provided provisioned puts pvc queue queues quota
    rack ran raw reached read ready real really reason reboot rebooted recommissioned record records recover
    recovered recovering recovery reference refused register registered registration reject rejected
    rejection release released releasing removal remove removed removing replace replaced replacement
    replacing reply report reported reporting request requested required requires reservation reservations
    reserve reserved resize resized resource resources response rest restart restarted result resume
    resuming retries retry return reversed revert reverted right ring role rolled room rule rules run
    runnable running runs s same satisfy saving saw says schedulable schedule scheduled scheduler schedulers
    scheduling second seconds secs seen selector send sending sent service set share shim short shortfall
    should shows shutdown signal silent since single size skip skipping slot slots so soft some sorting
    source space spread stale start started starting starts state stats status stay stays step still stop
    stopped stopping store storing stream stuck style submit submitted succeeded success successfully such
    sum swap switch system t tag taint taints take taken target task taskgroups tell terminated than that
    the their them then there these they this those threshold through time timed timeout times timestamp to
    token told tolerate toleration tolerations too topology total totals track tracker transition true try
    trying twice two type uid unable unbound unchanged under unexpectedly unhealthy unit unknown unmanaged
    unread unregistering unreserved unschedulable unsupported until untolerated unused up update updated
    updating upper usable usage use used user users utilization value values version via victim victims
    volume volumes wait waiting waits was watch way we were what when where whether which while who why will
    with without would written yet you zero
"""
# Those of schedulers' messages, loggers, classes and source files.
_SCHEDULERS = """
    abstract allocator allow allocationkey amd.com appid applicationid attemptid binpacking build ca cache cm
    containerid cpu debug deny dirs dispatcher entrypoint ephemeral-storage fair fatal fi fifo final_saving fs
    go gpu hadoop hindcast http impl ip k8s kubectl kubelet kubernetes leaf-queue liveliness local-dirs
    log-dirs logger memory monitor nm nodeid non non-am nvidia.com objects pvc queuename re-sorting rm rmproxy
    startup_msg thread trace transitioned transitioning acquired killed ugm uuid vcore vcores warn yarn yarn.io
    yunikorn fsm utils alias checker cores v si msg root complete
"""
WORDS = frozenset((_PROSE + _SCHEDULERS).split())

HOSTNAME = "kubernetes.io/hostname"
_RESOURCES = """
    count containers memory vcore pods ephemeral-storage hugepages-1Gi hugepages-2Mi
    nvidia.com/gpu amd.com/gpu yarn.io/gpu yarn.io/fpga
"""
_LABELS = f"""
    {NODE_NAME} {NAMESPACE_NAME} {HOSTNAME} kubernetes.io/os kubernetes.io/arch
    topology.kubernetes.io/zone topology.kubernetes.io/region node.kubernetes.io/instance-type
    node.kubernetes.io/unschedulable node.kubernetes.io/not-ready node.kubernetes.io/unreachable
    node-role.kubernetes.io/control-plane spark-role
"""
# By kind of name. Most mean something to a scheduler, so a stand-in would change its decisions.
KEPT = {
    kind: frozenset(names.split())
    for kind, names in {
        "partition": "default",
        "queue": "root default @recovery@",
        "user": "* nobody root default",
        "group": "* nobody nogroup root default",
        "namespace": "default kube-system",
        "tag": "namespace",
        "style": "Soft Hard",
        "scheduler": "hindcast yunikorn yarn default-scheduler",
        "protocol": "TCP UDP SCTP",
        "address": ANY_ADDRESS,
        "resource": _RESOURCES,
        "label": _LABELS,
        "value": "driver",  # of `spark-role`, by which `explain` knows a deadlock
    }.items()
}

# A number after one of these is a size or a time, however long it is.
MEASURES = {name.lower() for name in KEPT["resource"]} | {
    "vcores",
    "value",
    "timestampnano",
    "requested",
    "used",
    "capacity",
}

# Other code looks for these texts, so they must stay whole even where a cluster uses their words as names.
OWN_TEXTS = frozenset(
    text.value
    for kind in vars(notes).values()
    if isinstance(kind, type) and issubclass(kind, StrEnum)
    for text in kind
)
