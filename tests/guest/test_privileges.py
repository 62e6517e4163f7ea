"""collectd as an ordinary user, with and without each capability."""

import pytest
from guest.cards import A770, B580, N100, on
from guest.collectd import PARANOID, Collectd, as_user, average
from guest.marks import runs_on
from pytest import approx

MACHINES = [*on(A770, "6.12", "newest"), *on(B580, "6.12", "newest")]
SEES_CLIENTS = ("sys_ptrace", "dac_read_search")


def measure_as_user(guest, *capabilities, group="user", until, intervals=0, config=""):
    """Under a load of root's. Returns readings that have `until`, and the log."""
    wrapper = as_user(*capabilities, group=group)
    guest.gpu.load("render", 40, name="game", held_mib=256)
    with Collectd(guest, f'ClientsBy "process"\n{config}', wrapper=wrapper) as d:
        return d.measure(guest.gpu, *until, intervals=intervals), d


def expect_no_load_where_there_is_work(gpu, reading):
    """A media GT rests under render work, and residency shows that to anybody."""
    resting = {"video": 0, "video_enhance": 0} if gpu.card.has_media_gt else {}
    assert reading.under("percent/busy-").items() <= resting.items()


@runs_on([*on(N100, "6.1"), *on(A770, "6.12", "newest"), *on(B580, "newest")])
@pytest.mark.parametrize(
    "paranoid, capability, allowed",
    [
        (3, "perfmon", False),
        (3, "sys_admin", True),
        (2, None, False),
        (2, "perfmon", True),
        (0, None, True),
    ],
)
def test_the_pmu_needs_what_the_manual_says(guest, paranoid, capability, allowed):
    guest.change(PARANOID, paranoid)
    capabilities = [capability] if capability else []
    if allowed:
        needed = ["percent/busy-render"]
        readings, _ = measure_as_user(
            guest,
            *capabilities,
            until=needed,
            intervals=4,
            config="UnguardedEvents true",
        )
        assert average(readings, "percent/busy-render") == approx(40, abs=2)
    else:
        readings, d = measure_as_user(guest, *capabilities, until=["gauge/up-pmu"])
        expect_no_load_where_there_is_work(guest.gpu, readings[-1])
        assert (
            len(d.logged("pmu", "CAP_SYS_ADMIN" if paranoid > 2 else "CAP_PERF")) == 1
        )
    assert readings[-1]["gauge/up-pmu"] == allowed


@runs_on([*on(N100, "6.1"), *on(A770, "6.12")], core=False)
@pytest.mark.parametrize(
    "capabilities, lacking",
    [
        (["perfmon"], "CAP_SYS_ADMIN"),
        (["sys_admin"], "CAP_DAC_READ_SEARCH"),
        (["sys_admin", "dac_read_search"], None),
    ],
    ids=["perfmon", "sys_admin", "sys_admin+dac_read_search"],
)
def test_the_guard_needs_what_the_manual_says(guest, capabilities, lacking):
    guest.change(PARANOID, 2)
    readings, d = measure_as_user(guest, *capabilities, until=["gauge/up-pmu"])
    assert readings[-1]["gauge/up-pmu"] == (lacking is None)
    assert len(d.logged("pmu", "stay closed", lacking or "")) == bool(lacking)


@runs_on(MACHINES, core=False)
@pytest.mark.parametrize("held", [(), SEES_CLIENTS[:1], SEES_CLIENTS[1:]], ids=str)
def test_clients_of_other_users_are_hidden_without_both_capabilities(guest, held):
    readings, d = measure_as_user(guest, *held, until=["gauge/up-clients"])
    assert readings[-1]["gauge/up-clients"] == 0
    assert readings[-1].process("game") == {}
    expect_no_load_where_there_is_work(guest.gpu, readings[-1])
    assert d.logged("clients", "CAP_")


@runs_on(MACHINES)
def test_with_both_the_load_comes_from_clients_though_the_pmu_is_refused(guest):
    needed = ["percent/busy-render"]
    readings, _ = measure_as_user(guest, *SEES_CLIENTS, until=needed, intervals=4)
    assert readings[-1]["gauge/up-clients"] == 1
    assert readings[-1].get("gauge/up-pmu", 0) == 0
    assert average(readings, "percent/busy-render") == approx(40, abs=2)
    assert average(readings, "percent/busy-render", "game") == approx(40, abs=2)


@runs_on(MACHINES, core=False)
@pytest.mark.parametrize(
    "group, capabilities",
    [("user", ["perfmon"]), ("render", []), ("render", ["perfmon"])],
    ids=["perfmon", "render", "render+perfmon"],
)
def test_vram_needs_the_render_node_but_power_needs_nothing(guest, group, capabilities):
    needed = ["gauge/up-memory", "power/package"]
    readings, d = measure_as_user(guest, *capabilities, group=group, until=needed)
    last = readings[-1]
    if group == "render" and (capabilities or guest.gpu.card.driver == "xe"):
        assert last["gauge/up-memory"] == 1
        assert 256 <= last["memory/used-vram"] / 2**20 < 512
    else:
        assert last["gauge/up-memory"] == 0 and last.under("memory/") == {}
        assert (
            len(d.logged("memory", "CAP_PERFMON" if group == "render" else "render"))
            == 1
        )
