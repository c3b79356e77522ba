//! Several processes on loopback.

use std::net::TcpListener;

use crate::runs::{with_long_unbroken_run, with_unbroken_run};
use crate::support::{Ended, Running, Sandbox, scenes};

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

fn annotated(ended: &Ended) -> usize {
    let (_, rest) = ended.stderr.split_once("annotated ").unwrap();
    rest.split(' ').next().unwrap().replace(',', "").parse().unwrap()
}

#[test]
fn a_process_takes_the_work_of_one_that_stands_still() {
    let sandbox = with_long_unbroken_run();
    let [fast, slow] = start(&sandbox, ["in.jsonl --workers 1"; 2]);
    sandbox.await_parts("out", 1);
    slow.signal("STOP");
    let parts = sandbox.parts("whole").len();
    sandbox.await_parts("out", parts * 3 / 4);
    slow.signal("CONT");
    let [fast, slow] = [fast, slow].map(|running| annotated(&running.wait().expect(0, "")));
    assert!(fast > 2 * slow, "{fast} and {slow}");
    sandbox.assert_same_table("out", "whole");
}

#[test]
fn three_processes_write_what_one_does() {
    let sandbox = with_unbroken_run();
    let running = start(&sandbox, ["in.jsonl --workers 1", "in.jsonl --workers 2", "in.jsonl --workers 1"]);
    let shares = running.map(|running| annotated(&running.wait().expect(0, "holds 8,000 images")));
    assert!(shares.iter().sum::<usize>() == 8000 && !shares.contains(&0), "{shares:?}");
    sandbox.assert_same_table("out", "whole");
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
