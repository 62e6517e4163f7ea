"""Each owner is charged what it used, whatever the Interval. $IGPU_SEED draws other work."""

import math
import random
from collections import Counter

import pytest
from harness import billing, ledger
from harness.billing import WATTS, Host
from pytest import approx

CLASSES = ("render", "video", "copy")
DOMAINS = ("card", "package", "gpu")
MACHINES = [
    ("tiger-lake", "6.1"),
    ("n100", "6.12"),
    ("a770", "6.5"),
    ("a770", "7.2"),
    ("meteor-lake", "7.2"),
    ("flex-170", "6.1"),
    ("b580", "6.12"),
    ("b580", "7.2"),
    ("lunar-lake", "7.2"),
]


class Cluster(Host):
    """Jobs of a few users. `used_s` has the GPU-seconds of those that have ended."""

    def __init__(self, machine, chance, model, version, folder):
        control = chance.choice(["auto", "auto", "on"])
        super().__init__(machine, folder, model, version, power_control=control)
        m = self.m
        if chance.random() < 0.5 and m.kernel.at_least(6, 4):
            m.processes.mount_debugfs()
        self.chance, self.origin_ns = chance, m.clock.now_ns
        self.interval = chance.choice([10, 30, 60])
        self.used_s, self.users, self.latest = {}, {}, {}

    def collectd(self):
        caps = "MaxClients 2\nMaxClientNamesPerDay 6"
        return super().collectd("job user", caps, self.interval)

    def at(self, time, action):
        self.m.clock.at(self.origin_ns + round(time * 1e9), action)

    def add_job(self, start, seconds, name, share, *, is_single=False, user=0):
        """It opens the GPU, works, and exits at once or a little later."""
        m, chance, number = self.m, self.chance, str(len(self.users) + 1)
        self.users[number] = str(1000 + user)
        engines = sum(engine.class_name == name for engine in m.gpu.engines)
        # The first slice of work after the start has no account to compare with.
        is_single &= start > 10
        lead, stay = (chance.choice([0, 0, chance.uniform(0, 2)]) for _ in "ab")
        forks = chance.random() < 0.25 and not m.gpu.backport
        times = f"{start:.2f} +{lead:.2f} +{seconds:.2f} +{stay:.2f}"
        print(f"job {number}: {times} {name} {share:.2f} {is_single=} {forks=} {user=}")
        state = {}

        def come():
            cgroup = f"/system.slice/slurmstepd.scope/job_{number}/step_0"
            state["process"] = m.processes.spawn("job", uid=1000 + user, cgroup=cgroup)
            state["client"] = state["process"].open(m.gpu, vram=1 << 30)

        def work():
            if is_single:
                state["client"].run_on_one_engine(name, 1, is_single=True)
            else:
                state["client"].load(**{name: share})

        def fork():
            parent, state["process"] = state["process"], state["process"].fork()
            parent.exit()

        def go():
            state["process"].exit()
            self.used_s[number] = state["client"].busy_ns[name] / 1e9 / engines

        end = start + lead + seconds
        self.at(start, come)
        self.at(start + lead + 1e-6, work)
        if forks:
            self.at(chance.uniform(start + 0.1, end - 0.1), fork)
        self.at(end, lambda: state["client"].idle())
        self.at(end + stay + 1e-6, go)
        return end + stay

    def run(self, d, until):
        while self.m.clock.now_ns < self.origin_ns + until * 1e9:
            for name, value in d.step().items():
                if "/energy-" in name or "/duration-" in name:
                    assert value >= self.latest.get(name, 0), name
                    self.latest[name] = value

    def billed(self, kind, column="used_s"):
        owners = ledger.bill("--by", kind, self.ledger)["owners"]
        return {owner["name"]: owner[column] for owner in owners}

    def by_user(self):
        sums = Counter()
        for number, used_s in self.used_s.items():
            sums[self.users[number]] += used_s
        return dict(sums)

    def sent(self, plugin, series):
        return sum(
            value
            for name, value in self.latest.items()
            if name.startswith(plugin + "-") and name.endswith("/" + series)
        )

    def check_sums(self, *kinds):
        """Owners and the rest add up to the device, in the series and the ledger."""
        gpu = self.m.gpu
        device_j = max(self.sent("intel_gpu", f"energy-{n}") for n in DOMAINS)
        classes = Counter(engine.class_name for engine in gpu.engines)

        def work_s(plugin):
            return sum(
                self.sent(plugin, f"duration-busy_total-{name}") / engines
                for name, engines in classes.items()
            )

        device_s, true_s = work_s("intel_gpu"), sum(self.used_s.values())
        rest_s = self.sent("intel_gpu", "duration-unattributed")
        assert device_s <= true_s + 0.01
        for kind in kinds:
            joules = self.sent(f"intel_gpu_{kind}", "energy-attributed")
            joules += self.sent("intel_gpu", "energy-unattributed")
            assert joules == approx(device_j, rel=1e-9) and joules > 0
            # The device's total lacks the work that only the time awake tells of.
            estimated_s = work_s(f"intel_gpu_{kind}") + rest_s - device_s
            assert estimated_s > -1e-3 and (gpu.has_guc or estimated_s < 1e-3)
            used_s = self.sent(f"intel_gpu_{kind}", "duration-used") + rest_s
            bill = ledger.bill("--by", kind, self.ledger)
            rows = [*bill["owners"], bill["unattributed"]]
            assert sum(row["joules"] for row in rows) == approx(device_j, rel=1e-6)
            assert sum(row["used_s"] for row in rows) == approx(used_s, abs=1e-3)
            # A moment of one class may be charged beside another, and not count.
            assert 0.999 * device_s <= used_s == approx(true_s, rel=0.01), kind


def wrong(billed, true):
    return "; ".join(
        f"{name}: {billed.get(name, 0):.2f} for {true.get(name, 0):.2f}"
        for name in billed | true
        if billed.get(name, 0) != billing.seconds(true.get(name, 0))
    )


@pytest.fixture
def cluster(machine, chance, tmp_path):
    return lambda model, version: Cluster(machine, chance, model, version, tmp_path)


def check_jobs_that_are_alone(c, chance):
    time = c.add_job(chance.uniform(3, 9), 5, "render", 1)
    for _ in range(10):
        seconds = chance.choice([5, chance.uniform(5, 9), chance.uniform(9, 40)])
        time = c.add_job(
            time + chance.choice([0.01, chance.random(), 3, chance.uniform(5, 25)]),
            seconds,
            chance.choice(["render", "render", "video", "copy"]),
            chance.choice([1, chance.uniform(0.05, 1)]),
            is_single=chance.random() < 0.3,
        )
    with c.collectd() as d:
        c.run(d, time + 3 * c.interval)
    assert not wrong(c.billed("job"), c.used_s)
    assert not wrong(c.billed("user"), c.by_user())
    c.check_sums("job")


@pytest.mark.parametrize("model, version", MACHINES)
def test_a_job_that_is_alone_is_charged_what_it_used(cluster, chance, model, version):
    check_jobs_that_are_alone(cluster(model, version), chance)


def test_the_last_joules_before_a_sleep_are_not_left_over(machine, tmp_path):
    """In this draw they wait for work to show, and only the clients are read again."""
    seed = "test_a_job_that_is_alone_is_charged_what_it_used[a770-6.5] 205"
    chance = random.Random(seed)
    check_jobs_that_are_alone(Cluster(machine, chance, "a770", "6.5", tmp_path), chance)


@pytest.mark.parametrize("model, version", MACHINES)
def test_so_is_one_whose_time_shows_batch_by_batch(cluster, chance, model, version):
    """It exits with its last batch, which no counter then shows."""
    c = cluster(model, version)
    m, time, joules = c.m, c.add_job(3, 5, "render", 1), {}

    def add(start, number, count, batch_s, pause_s):
        state = {}

        def come():
            cgroup = f"/slurm/job_{number}"
            state["client"] = m.processes.spawn("job", cgroup=cgroup).open(m.gpu)

        c.at(start, come)
        for n in range(count):
            at = start + 0.05 + n * (batch_s + pause_s)
            c.at(at, lambda: state["client"].run_on_one_engine("render", 1, True))
            c.at(at + batch_s, lambda: state["client"].idle())
        c.at(at + batch_s + 1e-4, lambda: state["client"].holders[0][0].exit())
        print(f"job {number}: {start:.2f} {count} x {batch_s:.2f} + {pause_s:.3f}")
        c.used_s[str(number)] = count * batch_s
        joules[str(number)] = WATTS * (at + batch_s - start)
        return at + batch_s

    for number in range(2, 8):
        batch_s = chance.choice([0.2, 0.8, 1.5, chance.uniform(0.1, 3)])
        pause_s = chance.choice([0.001, 0.05])
        count = math.ceil(chance.uniform(5, 9) / batch_s)
        time = add(time + chance.uniform(2, 20), number, count, batch_s, pause_s)
    with c.collectd() as d:
        c.run(d, time + 3 * c.interval)
    assert not wrong(c.billed("job"), c.used_s)
    # Its first slice, of a second, and its last are partly idle, and have one reading.
    billed_j = c.billed("job", "joules")
    excess_s = [(billed_j[name] - true) / WATTS for name, true in joules.items()]
    assert max(map(abs, excess_s)) < 1.3, excess_s


def add_crowd(c, chance, has_single_jobs):
    """A user keeps to one class, since only an owner's busiest class counts."""
    ends = []
    lanes = [("render", 0.5), ("render", 0.5), ("video", 0.5), ("video", 0.5)]
    for name, most in [*lanes, ("copy", 1)]:
        time = 3
        while time < 150:
            time = c.add_job(
                time + (chance.choice([0.01, chance.uniform(0, 8)]) if time > 3 else 0),
                chance.uniform(5, 20),
                name,
                most * chance.uniform(0.4, 1),
                is_single=most == 1 and has_single_jobs,
                user=2 * CLASSES.index(name) + chance.randrange(2),
            )
        ends.append(time)
    return max(ends)


@pytest.mark.parametrize("model, version", MACHINES)
def test_among_others_each_owners_sum_is_right(cluster, chance, model, version):
    c = cluster(model, version)
    end = add_crowd(c, chance, c.m.gpu.pmu is not None)
    with c.collectd() as d:
        c.run(d, end + 3 * c.interval)
    assert not wrong(c.billed("user"), c.by_user()), wrong(c.billed("job"), c.used_s)
    c.check_sums("job", "user")


@pytest.mark.parametrize("model, version", [("b580", "6.12"), ("a770", "7.2")])
def test_hidden_jobs_get_their_joules_beside_a_desktop(cluster, chance, model, version):
    """No event counts, and each job has its own power."""
    c = cluster(model, version)
    m, time, joules = c.m, 5, {}
    m.kernel.run_as(0, "sys_ptrace", "dac_read_search")
    desktop = chance.choice([0.01, chance.uniform(0.02, 0.3), chance.uniform(0.3, 1)])
    m.processes.spawn("desktop").open(m.gpu).load(copy=desktop)
    if chance.random() < 0.5:
        m.processes.spawn("idle", cgroup="/slurm/job_0").open(m.gpu)
    c.draw(20)

    def add(start, number, count, batch_s, watts):
        state = {}

        def come():
            cgroup = f"/slurm/job_{number}"
            state["client"] = m.processes.spawn("job", cgroup=cgroup).open(m.gpu)

        def work():
            state["client"].idle()
            state["client"].run_on_one_engine("render", 1, True)
            c.draw(watts)

        c.at(start - chance.choice([0.01, 2]), come)
        for n in range(count):
            c.at(start + n * batch_s, work)
        end = start + count * batch_s
        c.at(end, lambda: (state["client"].idle(), c.draw(20)))
        c.at(end + 1.1, lambda: state["client"].holders[0][0].exit())
        print(f"job {number}: {start:.2f} {count} x {batch_s:.2f} {watts=} {desktop=}")
        # Its first and last second have one reading each.
        true_j = count * batch_s * watts / (1 + desktop)
        joules[str(number)] = approx(true_j, abs=watts, rel=0.05)
        return end

    for number in range(1, 5):
        count = chance.choice([1, 1, 5])
        batch_s, watts = chance.uniform(3, 25) / count, chance.randint(50, 190)
        time = add(time + chance.uniform(2, 9), number, count, batch_s, watts)
    with c.collectd() as d:
        c.run(d, time + 2)
    billed_j = c.billed("job", "joules")
    assert billed_j.pop("0", 0) == 0
    assert billed_j == joules


@pytest.mark.parametrize("model, version", MACHINES[3:8:2])
def test_so_it_is_across_restarts(cluster, chance, model, version):
    """The backport does not tell who has a job, which a stop then leaves open."""
    c = cluster(model, version)
    end = add_crowd(c, chance, not c.m.gpu.backport)
    for until in (chance.uniform(10, 60), chance.uniform(70, 120), end + 10):
        with c.collectd() as d:
            c.latest.clear()
            c.run(d, until)
            c.m.advance(chance.uniform(0, 9))
    assert not wrong(c.billed("user"), c.by_user()), wrong(c.billed("job"), c.used_s)


def test_an_idle_client_whose_memory_is_active_pays_nothing_for_time_awake(cluster):
    """Slight work of another keeps the GT awake, and this kernel has no events."""
    c = cluster("b580", "6.12")
    m = c.m
    with c.collectd() as d:
        idle = m.processes.spawn("idle", cgroup="/slurm/job_1").open(m.gpu)
        idle.shares["compute"] = 1e-15
        m.processes.spawn("ui", cgroup="/slurm/job_2").open(m.gpu).load(render=0.04)
        m.gpu.load(copy=0.99)  # stands for the GT's delay before it rests
        d.step(2)
    assert c.billed("job") == approx({"1": 0, "2": 0.08 * c.interval}, abs=0.05)


def test_a_job_that_time_awake_suggested_ends_when_the_gt_rests(cluster):
    c = cluster("b580", "6.12")
    m = c.m
    with c.collectd() as d:
        d.step()
        idle = m.processes.spawn("idle", cgroup="/slurm/job_1").open(m.gpu)
        idle.shares["compute"] = 1e-15
        m.gpu.load(copy=1)  # the kernel clears its memory
        m.clock.after(2, m.gpu.idle)
        c.visit("ui", 5, 100, {"cgroup": "/slurm/job_2"}, render=0.5)
        d.step(120 // c.interval)
    assert c.billed("job")["1"] < 2.2
