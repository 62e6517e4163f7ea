"""Load is right or absent, whatever runs on the GPU. $IGPU_SEED draws other work."""

import errno
from collections import Counter
from dataclasses import dataclass, field

import pytest
from harness import Collectd

INTERVAL, INTERVALS, POINTS = 10, 48, 3
CLASSES = ("render", "copy", "video")
MACHINES = [
    ("tiger-lake", "6.1"),
    ("n100", "6.1"),
    ("n100", "6.12"),
    ("a770", "6.12"),
    ("a770", "7.2"),
    ("meteor-lake", "7.2"),
    ("flex-170", "6.1"),
    ("b580", "6.12"),
    ("b580", "7.2"),
    ("lunar-lake", "6.12"),
    ("lunar-lake", "7.2"),
]
READS = [
    ("perf_read", "*"),
    ("read", "*/fdinfo/*"),
    ("read", "*residency_ms"),
    ("read", "*/runtime_status"),
    ("read", "*/runtime_suspended_time"),
]


@dataclass
class Job:
    name: str  # of the class
    start: float
    seconds: float
    share: float = 1
    is_single: bool = True  # or else a stream of jobs that are too short to tell

    def spans(self, time):
        return self.start < time < self.start + self.seconds


@dataclass
class Plan:
    """Rounds of work on one to three classes at once, with pauses between them.
    Times are seconds from the plan's start."""

    machine: object
    chance: object
    jobs: list = field(default_factory=list)

    def draw(self, seconds):
        m, chance, time = self.machine, self.chance, 12
        self._origin_ns = m.clock.now_ns
        residents = {n: m.processes.spawn("resident").open(m.gpu) for n in CLASSES}
        kinds = [self.visitor, self.visitor, self.steady, self.bursts, self.long_job]
        while time < seconds - 70:
            ends = [
                chance.choice(kinds)(residents[name], name, time + chance.uniform(0, 4))
                for name in chance.sample(CLASSES, chance.choice([1, 1, 2, 3]))
            ]
            time = max(ends) + chance.choice([0.5, 3, 8, chance.uniform(15, 45)])
        return self

    @property
    def now(self):
        return (self.machine.clock.now_ns - self._origin_ns) / 1e9

    def near(self, start):
        """The jobs of an interval and of the one before, for a failure's message."""
        jobs = (
            j
            for j in self.jobs
            if start - INTERVAL - j.seconds < j.start < start + INTERVAL
        )
        return "\n".join(
            f"{j.name} {j.start:.2f} +{j.seconds:.2f} s at {j.share:.2f} {j.is_single}"
            for j in jobs
        )

    def visitor(self, resident, name, start):
        """A program that comes, works and goes, after a moment's work of another."""
        self._run(resident, Job(name, start, 0.1))
        share = self.chance.choice([1, 1, self.chance.uniform(0.1, 1)])
        job = Job(name, start + 0.2, self.chance.uniform(1.5, 9), share, False)

        def come():
            process = self.machine.processes.spawn("visitor")
            self._set(process.open(self.machine.gpu), job)
            self.machine.clock.after(job.seconds, process.exit)

        self.jobs.append(job)
        self._at(job.start, come)
        return job.start + job.seconds

    def steady(self, resident, name, start):
        share = self.chance.choice([0.01, 0.3, self.chance.random(), 1])
        job = Job(name, start, self.chance.uniform(5, 30), share, False)
        return self._run(resident, job)

    def bursts(self, resident, name, start):
        period = self.chance.choice([0.1, 0.7, 3, 7]) * self.chance.uniform(0.9, 1.1)
        length = period * self.chance.uniform(0.1, 0.5)
        for n in range(round(self.chance.uniform(10, 30) / period)):
            end = self._run(resident, Job(name, start + n * period, length))
        return end

    def long_job(self, resident, name, start):
        return self._run(resident, Job(name, start, self.chance.uniform(5, 25)))

    def _run(self, client, job):
        self.jobs.append(job)
        self._at(job.start, lambda: self._set(client, job))
        self._at(job.start + job.seconds, client.idle)
        return job.start + job.seconds

    def _set(self, client, job):
        """A job takes one engine of its class."""
        client.run_on_one_engine(job.name, job.share, is_single=job.is_single)

    def _at(self, time, action):
        self.machine.clock.at(self._origin_ns + round(time * 1e9), action)


@dataclass
class Interval:
    start: float
    worked_s: dict  # by class
    series: dict


def make(machine, chance, model, version, **kernel):
    gpu = {"model": model, "power_control": chance.choice(["auto", "auto", "on"])}
    m = machine(gpus=[gpu], kernel={"version": version, **kernel})
    outputs = chance.choice(["none", "polled", "polled", "lit"])
    if outputs == "polled":
        m.drm.poll_connectors(m.gpu)
    elif outputs == "lit":
        m.drm.light_display(m.gpu)
    if chance.random() < 0.5 and m.kernel.at_least(6, 4):
        m.processes.mount_debugfs()
    print(gpu, outputs)
    return m


def engines(m, name):
    return [engine for engine in m.gpu.engines if engine.class_name == name]


def worked_s(m):
    return {n: sum(e.busy_ns for e in engines(m, n)) / 1e9 for n in CLASSES}


def follow(d, plan, count, upset=lambda: None):
    m, found = d.machine, []
    for _ in range(count):
        start, before = plan.now, worked_s(m)
        upset()
        series = d.step().series(m.gpu)
        rises = {name: total - before[name] for name, total in worked_s(m).items()}
        found.append(Interval(start, rises, series))
    return found


def edge_s(plan, name, interval):
    """Of one burst, which may count on either side of an edge."""
    edges = interval.start, interval.start + INTERVAL
    bursts = [j for j in plan.jobs if j.name == name and j.is_single and j.seconds < 5]
    return max((j.seconds for j in bursts if any(map(j.spans, edges))), default=0)


def check_loads(m, plan, intervals):
    for interval in intervals:
        for name in CLASSES:
            load = interval.series.get(f"percent/busy-{name}")
            points_per_s = 100 / INTERVAL / len(engines(m, name))
            true = interval.worked_s[name] * points_per_s
            allowed = POINTS + edge_s(plan, name, interval) * points_per_s
            assert (
                load is None or abs(load - true) <= allowed
            ), f"{name} from {interval.start} s: {load} for {true}\n{plan.near(interval.start)}"


def check_totals(intervals, true):
    """Returns what they have come to. A millisecond allows for rounding.

    `true` is the work that an earlier run has left uncounted, and is kept so."""
    totals = dict.fromkeys(CLASSES, 0)
    for interval in intervals:
        for name in CLASSES:
            true[name] += interval.worked_s[name]
            total = interval.series.get(f"duration/busy_total-{name}", totals[name])
            assert totals[name] <= total <= true[name] + 1e-3, (name, interval.start)
            totals[name] = total
    true.subtract(totals)
    return totals


def is_hidden(m, plan, interval):
    """xe before Linux 6.15 tells nobody on which class a job runs until it ends."""
    ends_later = (
        job.seconds >= 5 and job.is_single and job.spans(interval.start + INTERVAL)
        for job in plan.jobs
    )
    return not m.gpu.pmu and any(ends_later)


@pytest.mark.parametrize("model, version", MACHINES)
def test_nearly_every_interval_has_its_load(machine, chance, model, version):
    m = make(machine, chance, model, version)
    with Collectd(m, chance.choice(["", 'ClientsBy "process"']), INTERVAL) as d:
        plan = Plan(m, chance).draw(INTERVALS * INTERVAL)
        intervals = follow(d, plan, INTERVALS)
    check_loads(m, plan, intervals)
    totals = check_totals(intervals, Counter())

    def has_load(interval):
        return all(f"percent/busy-{name}" in interval.series for name in CLASSES)

    knowable = [each for each in intervals if not is_hidden(m, plan, each)]
    gaps = [each.start for each in knowable if not has_load(each)]
    assert len(gaps) <= 0.05 * len(knowable), f"{gaps}\n" + "\n".join(
        map(plan.near, gaps)
    )
    idle = [each for each in intervals if not any(each.worked_s.values())]
    assert idle
    for each in idle:
        loads = [each.series.get(f"percent/busy-{name}") for name in CLASSES]
        assert loads == [0] * len(CLASSES), each.start
    long_s = sum(job.seconds * job.share for job in plan.jobs if job.seconds >= 5)
    short_s = sum(worked_s(m).values()) - long_s
    assert sum(totals.values()) >= 0.98 * long_s + 0.9 * short_s


@pytest.mark.parametrize(
    "model, version",
    [("tiger-lake", "6.1"), ("n100", "6.12"), ("flex-170", "6.1"), ("b580", "7.2")],
)
def test_without_events_a_load_is_right_or_absent(machine, chance, model, version):
    m = make(machine, chance, model, version, seccomp=True)
    with Collectd(m, chance.choice(["", 'ClientsBy "process"']), INTERVAL) as d:
        plan = Plan(m, chance).draw(INTERVALS * INTERVAL)
        intervals = follow(d, plan, INTERVALS)
    check_loads(m, plan, intervals)
    totals = check_totals(intervals, Counter())
    assert sum(totals.values()) >= 0.9 * sum(worked_s(m).values())


@pytest.mark.parametrize("model, version", MACHINES)
def test_faults_and_restarts_cost_values_but_give_no_wrong_one(
    machine, chance, model, version
):
    m = make(machine, chance, model, version)

    def fail_a_read():
        kind, pattern = chance.choice(READS)
        m.activity.fail(kind, pattern, errno.EIO, times=chance.choice([1, 5, 30]))

    def upset():
        trouble = chance.randrange(12)
        if trouble < 3:
            m.clock.after(chance.uniform(0, INTERVAL), fail_a_read)
        elif trouble == 3:
            m.suspend(chance.uniform(1, 1000))
        m.timers.are_punctual = trouble != 4

    count, uncounted_s = INTERVALS // 4, Counter()
    plan = Plan(m, chance).draw(3 * count * INTERVAL + 60)
    for _ in range(3):
        with Collectd(m, chance.choice(["", 'ClientsBy "process"']), INTERVAL) as d:
            intervals = follow(d, plan, count, upset)
        check_loads(m, plan, intervals)
        assert any(f"percent/busy-{CLASSES[0]}" in each.series for each in intervals)
        check_totals(intervals, uncounted_s)
