//! What an update costs beside a fresh run, how soon a watched file shows, and how soon `review` opens a scene.

mod support;

use std::io::{BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use serde_json::Value;
use support::{Build, corpus, measure};

const IMAGES: usize = 100_000;
const EPOCHS: usize = 1000;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let input = corpus(folder.path(), IMAGES);
    let output = folder.path().join("out");
    let text = std::fs::read_to_string(&input).unwrap();
    let rows: Vec<&str> = text.lines().collect();
    let changed = |row: usize| {
        let mut row: Value = serde_json::from_str(rows[row]).unwrap();
        row["captions"].as_array_mut().unwrap().push(format!("{} dogs on a bench.", fastrand::u32(..)).into());
        format!("{row}\n")
    };

    let fresh = Build::Light.annotate(&[&input], "coco", &output, 2);
    let changes = folder.path().join("changes.jsonl");
    std::fs::write(&changes, (0..100).map(|step| changed(step * IMAGES / 100)).collect::<String>()).unwrap();
    let update = measure(Build::Light.command().arg("update").args([&output, &changes]).stderr(Stdio::null()));
    let part = update.cpu_seconds;
    let whole = fresh.cpu_seconds;
    println!("100 of {IMAGES} images: {part:.2} CPU-seconds, a fresh run {whole:.1}, ratio {:.3}", part / whole);

    watch(&output, &folder.path().join("inbox"), |epoch| changed(epoch * 97 % IMAGES));

    let larger = folder.path().join("larger");
    Build::Light.annotate(&[&corpus(folder.path(), 125_000)], "coco", &larger, 2);
    open_scene(&larger, serde_json::from_str::<Value>(rows[IMAGES - 1]).unwrap()["image_id"].as_str().unwrap());
}

/// The first files come one at a time, to be timed, and the rest all at once.
fn watch(output: &Path, inbox: &Path, change: impl Fn(usize) -> String) {
    const TIMED: usize = 20;
    std::fs::create_dir(inbox).unwrap();
    let mut watcher = Build::Light
        .command()
        .arg("update")
        .arg(output)
        .arg("--watch")
        .arg(inbox)
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let send = |epoch: usize| std::fs::write(inbox.join(format!("{epoch:04}.jsonl")), change(epoch)).unwrap();
    let await_epoch = |epoch: usize| {
        while !output.join(format!("feed/epoch-{:08}.parquet", epoch + 1)).exists() {
            std::thread::sleep(Duration::from_millis(2));
        }
    };
    let waits = (1..=TIMED).map(|epoch| {
        let started = Instant::now();
        send(epoch);
        await_epoch(epoch);
        started.elapsed()
    });
    println!("a watched file shows within {:.2?}", waits.skip(1).max().unwrap());
    (TIMED + 1..=EPOCHS).for_each(send);
    for epoch in [100, 500, EPOCHS] {
        await_epoch(epoch);
        let status = std::fs::read_to_string(format!("/proc/{}/status", watcher.id())).unwrap();
        println!("after {epoch} epochs: {}", status.lines().find(|line| line.starts_with("VmRSS")).unwrap());
    }
    watcher.kill().and_then(|()| watcher.wait()).unwrap();
}

fn open_scene(table: &Path, image_id: &str) {
    let started = Instant::now();
    let mut server = Build::Light
        .command()
        .arg("review")
        .arg(table)
        .args(["--port", "0"])
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let host = url.trim_start_matches("http://").trim_end_matches('/');
    let listening = started.elapsed();
    let get = |path: &str| {
        let mut socket = std::net::TcpStream::connect(host).unwrap();
        let mut answer = String::new();
        let asked = Instant::now();
        write!(socket, "GET {path} HTTP/1.0\r\nHost: {host}\r\n\r\n")
            .and_then(|()| socket.read_to_string(&mut answer))
            .unwrap();
        assert!(answer.contains(" 200 "), "{answer}");
        (answer, asked.elapsed())
    };
    println!(
        "review listens after {listening:.2?}, and opens a scene in {:.0?}",
        get(&format!("/api/scene?id={image_id}")).1
    );
    while !get("/api/scenes").0.contains("\"whole\":true") {
        std::thread::sleep(Duration::from_millis(400));
    }
    println!(
        "it can search every scene after {:.1?}, in {:.0?}",
        started.elapsed(),
        get("/api/scenes?words=dog&order=queue").1
    );
    server.kill().and_then(|()| server.wait()).unwrap();
}
