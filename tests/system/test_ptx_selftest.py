"""ptxrun itself, on small kernels that are right or wrong on purpose."""

import pytest
from modelled import PTXRUN, environment, needs_ptxrun, read_trace, reports
from programs import put, run, start, until

pytestmark = needs_ptxrun

SELFTEST = PTXRUN / "selftest/bin/ptxrun-selftest"
CASES = [line.split("\t") for line in run(SELFTEST).out.splitlines()] if PTXRUN.exists() else []


def run_case(name, status=0, **settings):
    return run(SELFTEST, name, status=status, env=environment("H100,H100", **settings))


@pytest.mark.parametrize(("name", "report", "setting"), CASES, ids=[case[0] for case in CASES])
def test_case(name, report, setting):
    settings = dict([setting.removeprefix("PTXRUN_").split("=")] if setting else [])
    done = run_case(name, status=None, **settings)
    if report:
        assert done.returncode != 0 and report in reports(done.err)[0]
    else:
        assert (done.returncode, reports(done.err)) == (0, []), done.err


def test_an_unwritten_read_is_only_a_warning_if_asked():
    done = run_case("unwritten global memory", lenient=1)
    assert "ptxrun: warning: read of never-written" in done.err


def test_the_trace_ties_each_wait_to_its_record():
    run_case("event waits", trace="trace")
    calls = [call for call in read_trace() if call["call"] in ("launch", "record", "wait")]
    assert [(call["call"], call["stream"]) for call in calls] == [
        *[("launch", 1), ("record", 1), ("launch", 1)],
        *[("wait", 2), ("launch", 2), ("record", 2)],
        *[("wait", 3), ("record", 1)],
    ]
    assert calls[1]["record"] == calls[3]["record"] != calls[5]["record"] == calls[6]["record"]


def test_failures_wait_for_their_file():
    run_case("integers", fail="allocate:0:1", fail_when="now")
    put("now", "")
    assert "cudaMalloc" in run_case("integers", 1, fail="allocate:0:1", fail_when="now").err


def test_a_slow_start_holds_up_the_first_call():
    put("trace", "")
    process = start(SELFTEST, "integers", env=environment(start_seconds=3600, trace="trace"))
    until(read_trace)
    run_case("integers")  # As much work again, from its beginning to its end.
    assert process.poll() is None and [call["call"] for call in read_trace()] == ["start"]


@pytest.mark.parametrize(
    "setting", [{"gpus": "H1000"}, {"fail": "launch:0"}, {"processors": 0}, {"code": "nowhere"}]
)
def test_a_wrong_setting_is_refused(setting):
    done = run(SELFTEST, "integers", status=3, env=environment(**setting))
    assert str(*setting.values()) in reports(done.err)[0]
