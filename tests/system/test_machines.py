"""A cluster in network namespaces, and a disk that fills up. Both need root."""

import os
import subprocess
import time
from pathlib import Path

import pytest


def shell(command):
    subprocess.run(command.split(), check=True)


@pytest.fixture
def namespaces():
    """Three hosts on a bridge that lives in a fourth namespace, so this machine's own network is untouched."""
    switch, *hosts = (f"entiflow-{os.getpid()}-{name}" for name in ("switch", 0, 1, 2))
    try:
        shell(f"ip netns add {switch}")
        shell(f"ip -n {switch} link add name lan up type bridge")
        for index, host in enumerate(hosts):
            shell(f"ip netns add {host}")
            shell(f"ip -n {switch} link add name port{index} type veth peer name eth0 netns {host}")
            shell(f"ip -n {switch} link set port{index} master lan up")
            shell(f"ip -n {host} address add 10.77.0.{index + 1}/24 dev eth0")
            shell(f"ip -n {host} link set eth0 up")
        yield hosts
    finally:
        for name in (switch, *hosts):
            subprocess.run(["ip", "netns", "delete", name], check=False)


def bytes_read(process):
    """Waits for the process to end, but reads its counters before it is reaped."""
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    return int(Path(f"/proc/{process.pid}/io").read_text().split()[1])


def test_three_hosts_split_the_input_and_survive_a_cut_cable(entiflow, tmp_path, namespaces):
    # With this many mentions the run lasts seconds, so the cable is cut while it is under way.
    entiflow.write_scenes("in.jsonl", 12_000, caption_copies=8)
    unbroken = entiflow.annotate("in.jsonl")
    (tmp_path / "hosts").write_text("".join(f"10.77.0.{index}:2101\n" for index in (1, 2, 3)))

    def start(output):
        command = ["annotate", "in.jsonl", "-o", output, "--workers", 1, "--hosts", "hosts", "--process"]
        return [entiflow.start(*command, i, prefix=["ip", "netns", "exec", host]) for i, host in enumerate(namespaces)]

    for process in start("whole"):
        assert bytes_read(process) < 0.5 * (tmp_path / "in.jsonl").stat().st_size
        assert process.wait() == 0, process.stderr.read()
    assert entiflow.rows("whole") == unbroken

    processes = start("cut")
    while not list(tmp_path.glob("cut/scenes/*")) and processes[0].poll() is None:
        time.sleep(0.01)
    shell(f"ip -n {namespaces[2]} link set eth0 down")
    assert [process.wait(timeout=60) for process in processes] == [1, 1, 1]
    assert "process 2 (10.77.0.3:2101) has stalled" in processes[0].stderr.read() + processes[1].stderr.read()
    entiflow("annotate", "in.jsonl", "-o", "cut")
    assert entiflow.rows("cut") == unbroken


def test_a_full_disk_loses_nothing(entiflow, tmp_path):
    entiflow.write_scenes("in.jsonl", 12_000)
    unbroken = entiflow.annotate("in.jsonl")
    (tmp_path / "disk").mkdir()
    shell(f"mount -t tmpfs -o size=400k tmpfs {tmp_path}/disk")
    try:
        assert "No space left on device" in entiflow("annotate", "in.jsonl", "-o", "disk/out", code=1)
        status = entiflow.json("status", "disk/out")
        assert 0 < status["parts_done"] < status["parts"] and not (tmp_path / "disk/out/_SUCCESS").exists()
        shell(f"mount -o remount,size=20m {tmp_path}/disk")
        entiflow("annotate", "in.jsonl", "-o", "disk/out")
        assert entiflow.rows("disk/out") == unbroken
    finally:
        shell(f"umount --lazy {tmp_path}/disk")


def test_a_host_whose_own_name_is_loopback_can_be_joined(entiflow, tmp_path, namespaces):
    """As on Debian, where /etc/hosts gives a machine's own name the address 127.0.1.1."""
    entiflow.write_scenes("in.jsonl", 100)
    (tmp_path / "hosts").write_text("node1:2101\nnode2:2101\n")
    processes = []
    for index, names in enumerate(["127.0.1.1 node1\n10.77.0.2 node2\n", "10.77.0.1 node1\n127.0.1.1 node2\n"]):
        (tmp_path / f"names{index}").write_text(names)
        # `ip netns exec` gives the command mounts of its own.
        script = f'mount --bind names{index} /etc/hosts && exec "$@"'
        prefix = ["ip", "netns", "exec", namespaces[index], "sh", "-c", script, "sh"]
        command = ["annotate", "in.jsonl", "-o", "out", "--hosts", "hosts", "--process", index]
        processes.append(entiflow.start(*command, prefix=prefix))
    assert [process.wait(timeout=90) for process in processes] == [0, 0], processes[0].stderr.read()
    assert len(entiflow.rows("out")) == 100
