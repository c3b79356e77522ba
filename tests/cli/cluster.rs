//! Several processes on loopback.

use std::net::TcpListener;

use crate::runs::{with_long_unbroken_run, with_unbroken_run};
use crate::support::{Running, Sandbox, scenes};

fn write_hosts(sandbox: &Sandbox, processes: usize) {
    let free: Vec<_> = (0..processes).map(|_| TcpListener::bind("127.0.0.1:0").unwrap()).collect();
    sandbox.write("hosts", free.iter().map(|port| format!("{}\r\n", port.local_addr().unwrap())).collect::<String>());
}

fn start<const N: usize>(sandbox: &Sandbox, arguments: [&str; N]) -> [Running; N] {
    write_hosts(sandbox, N);
    std::array::from_fn(|process| {
        sandbox.start(&format!("annotate -o out --hosts hosts --process {process} {}", arguments[process]))
    })
}

#[test]
fn three_processes_write_what_one_does() {
    let sandbox = with_unbroken_run();
    for running in start(&sandbox, ["in.jsonl --workers 1", "in.jsonl --workers 2", "in.jsonl --workers 1"]) {
        let said = running.wait().expect(0, "holds 8,000 images").stderr;
        assert!(said.contains("annotated 2,") || said.contains("annotated 3,"), "{said}");
        sandbox.assert_same_table("out", "whole");
    }
    start(&sandbox, ["in.jsonl"; 2]).into_iter().for_each(|running| drop(running.wait().expect(0, "already done")));
}

#[test]
fn processes_that_differ_refuse_to_start() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("in.jsonl", &scenes(3));
    sandbox.write_rows("other.jsonl", &scenes(4));
    for (odd, difference) in
        [("other.jsonl", "a different input"), ("in.jsonl --pipeline flickr30k", "a different pipeline")]
    {
        start(&sandbox, ["in.jsonl", "in.jsonl", odd])
            .into_iter()
            .for_each(|running| drop(running.wait().expect(1, difference)));
        assert!(!sandbox.path("out").exists());
    }
    sandbox.write("out/notes.txt", "precious");
    start(&sandbox, ["in.jsonl"; 2])
        .into_iter()
        .for_each(|running| drop(running.wait().expect(1, "it holds other data")));
    sandbox.fail("annotate in.jsonl -o out --hosts hosts --process 2", 2, "lists 2 hosts");
    sandbox.write("hosts", "# the head node\nlocalhost\n");
    sandbox.fail("annotate in.jsonl -o out --hosts hosts --process 0", 1, "line 2 is not host:port");
}

fn survive_a_peer(signal: &str, words: &str) {
    let sandbox = with_long_unbroken_run();
    let [first, victim, last] = start(&sandbox, ["in.jsonl --workers 1"; 3]);
    sandbox.await_parts("out", 1);
    victim.signal(signal);
    let ended = [first, last].map(|running| running.wait().expect(1, "process"));
    assert!(ended.iter().any(|ended| ended.stderr.contains(words)), "{ended:?}");
    assert!(!sandbox.path("out/_SUCCESS").exists());
    drop(victim);
    start(&sandbox, ["in.jsonl"; 2]).into_iter().for_each(|running| drop(running.wait().expect(0, "")));
    sandbox.assert_same_table("out", "whole");
}

#[test]
fn a_killed_peer_ends_the_rest_and_fewer_resume() {
    survive_a_peer("KILL", "lost the connection");
}

#[test]
fn a_stalled_peer_ends_the_rest_and_fewer_resume() {
    survive_a_peer("STOP", "has stalled");
}
