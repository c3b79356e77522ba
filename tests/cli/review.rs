//! The review server, and corrections, over HTTP. tests/system drives the page itself.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Running, Sandbox, await_until, gold_scene, list, scenes};

pub struct Page {
    host: String,
    server: Running,
}

impl Page {
    pub fn open(sandbox: &Sandbox, arguments: &str) -> Self {
        let mut server = sandbox.start(&format!("review {arguments} --port 0"));
        Self { host: server.first_line().trim().trim_start_matches("http://").trim_end_matches('/').into(), server }
    }

    fn send(&self, line: &str, headers: &str, body: &str) -> (u16, String) {
        let mut socket = TcpStream::connect(&self.host).unwrap();
        let mut answer = Vec::new();
        let headers = headers.replace("HOST", &self.host).replace('\n', "\r\n");
        write!(socket, "{line} HTTP/1.0\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        socket.read_to_end(&mut answer).unwrap();
        let answer = String::from_utf8_lossy(&answer);
        (answer[9..12].parse().unwrap(), answer.split_once("\r\n\r\n").unwrap().1.into())
    }

    pub fn get(&self, path: &str) -> Value {
        serde_json::from_str(&self.send(&format!("GET {path}"), "Host: HOST", "").1).unwrap()
    }

    fn scene(&self) -> Value {
        self.get("/api/scene?id=0")
    }

    fn submit(&self, mut action: Value) -> (u16, String) {
        (action["image_id"], action["version"]) = ("0".into(), self.scene()["version"].clone());
        self.send("POST /api/correct", OWN, &action.to_string())
    }

    #[track_caller]
    pub fn correct(&self, edit: Value) -> Value {
        let (status, answer) = self.submit(json!({ "edit": edit }));
        assert_eq!(status, 200, "{answer}");
        serde_json::from_str::<Value>(&answer).unwrap()["row"].take()
    }
}

const OWN: &str = "Host: HOST\nOrigin: http://HOST\nContent-Type: application/json";
const CAPTIONS: [&str; 3] = ["Two dogs chase a frisbee in a park.", "A brown dog runs.", "A puppy jumps."];

fn input() -> Value {
    let mut row = scenes(1).remove(0);
    row["captions"] = json!(CAPTIONS);
    ["dog", "dog", "frisbee"]
        .iter()
        .enumerate()
        .for_each(|(region, &name)| row["regions"][region]["category"] = name.into());
    row
}

fn table() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_rows("in.jsonl", &[input(), scenes(2).remove(1)]);
    sandbox.succeed("annotate in.jsonl -o out");
    sandbox
}

fn key(phrase: &str) -> Value {
    let (caption, start) = CAPTIONS.iter().find_map(|caption| Some((caption, caption.find(phrase)?))).unwrap();
    json!({ "caption": caption, "occurrence": 0, "char_start": start, "char_end": start + phrase.len() })
}

fn entity<'a>(row: &'a Value, phrase: &str) -> &'a Value {
    &list(&row["mentions"]).iter().find(|mention| mention["phrase"] == phrase).unwrap()["entity_index"]
}

fn boxes(row: &Value, phrase: &str) -> Vec<u64> {
    let links = list(&row["entities"][entity(row, phrase).as_u64().unwrap() as usize]["links"]);
    links.iter().map(|link| link["region_index"].as_u64().unwrap()).collect()
}

fn link(page: &Page, phrase: &str, region: usize, linked: bool) -> Value {
    page.correct(json!({ "kind": "link", "mention": key(phrase), "region": page.scene()["region_keys"][region], "linked": linked }))
}

#[test]
fn each_correction_holds_and_the_rest_is_solved_around_it() {
    let sandbox = table();
    let page = Page::open(&sandbox, "out");
    let first = page.scene()["row"].clone();
    assert_eq!(entity(&first, "A brown dog"), entity(&first, "A puppy"));

    page.correct(json!({ "kind": "split", "mention": key("A puppy"), "from": [key("A brown dog")] }));
    let row = link(&page, "A puppy", 0, true);
    assert_eq!([boxes(&row, "A puppy"), boxes(&row, "Two dogs")], [vec![0], vec![0, 1]]);
    assert!(!boxes(&row, "A brown dog").contains(&0));
    let row =
        page.correct(json!({ "kind": "subset", "part": key("a frisbee"), "whole": key("a park"), "holds": true }));
    assert_eq!(boxes(&row, "a park"), boxes(&row, "a frisbee"));
    let row = page.correct(json!({ "kind": "span", "from": key("A puppy"), "to": key("puppy") }));
    assert_eq!(boxes(&row, "puppy"), [0]);
    assert_eq!(
        *entity(
            &page.correct(json!({ "kind": "visual", "mention": key("A brown dog"), "visual": false })),
            "A brown dog"
        ),
        Value::Null
    );
    assert!(list(&page.scene()["corrections"]).iter().all(|correction| correction["fault"].is_null()));

    let row = page.correct(json!({ "kind": "merge", "mentions": [key("A brown dog"), key("puppy")] }));
    assert_eq!(entity(&row, "A brown dog"), entity(&row, "puppy"));
    assert!(list(&page.scene()["corrections"]).iter().all(|correction| correction["fault"].is_null()));

    (1..=6).for_each(|number| drop(page.correct(json!({ "kind": "undo", "undone": number }))));
    assert_eq!(page.scene()["row"], first);
    assert_eq!(sandbox.read_json("out/corrections.jsonl").len(), 12);
}

#[test]
#[cfg(feature = "torch")]
fn corrections_outlive_updates_overwrites_and_another_model() {
    let sandbox = table();
    let page = Page::open(&sandbox, "out");
    link(&page, "a park", 2, true);
    await_until(|| sandbox.rows("out")[0]["reviewed"] == "corrected");
    drop(page);
    let holds = |region: u64| assert_eq!(boxes(&sandbox.rows("out")[0], "a park"), [region]);
    holds(2);

    let mut row = input();
    row["captions"].as_array_mut().unwrap().insert(0, "Some grass.".into());
    row["regions"].as_array_mut().unwrap().reverse();
    row["regions"][0]["width"] = 99.into();
    sandbox.write_rows("changes.jsonl", &[row.clone()]);
    sandbox.succeed("update out changes.jsonl");
    holds(0);
    sandbox.succeed("annotate in.jsonl -o out --overwrite");
    holds(2);
    sandbox.write_rows("gold.jsonl", &(0..40).map(gold_scene).collect::<Vec<_>>());
    sandbox.succeed("train gold.jsonl -o my.model");
    sandbox.succeed("annotate in.jsonl -o out --overwrite --model my.model");
    assert!(boxes(&sandbox.rows("out")[0], "a park").contains(&2));
    assert_eq!(sandbox.json("stats out"), sandbox.json("stats out/scenes"));

    row["captions"][1] = "Two dogs in a park.".into();
    sandbox.write_rows("changes.jsonl", &[row]);
    sandbox.fail("update out changes.jsonl", 0, "correction 1 of image 0 does not apply: its caption has changed");
    sandbox.write_rows("changes.jsonl", &[json!({ "image_id": 0, "deleted": true })]);
    sandbox.succeed("update out changes.jsonl");
    sandbox.fail("status out", 0, "its image is not in the table");
    let log = std::fs::read_to_string(sandbox.path("out/corrections.jsonl")).unwrap();
    sandbox.write("out/corrections.jsonl", format!("{log}{}", &log[..40]));
    let back = sandbox.fail("update out in.jsonl", 0, "line 2 is no correction");
    assert!(!back.stderr.contains("does not apply"));
}

#[test]
#[cfg(feature = "torch")]
fn accepted_scenes_are_gold_until_their_input_changes() {
    let sandbox = table();
    let page = Page::open(&sandbox, "out");
    let corrected = link(&page, "a frisbee", 2, false);
    assert_eq!(page.submit(json!({ "accept": {} })).0, 200);
    assert_eq!(page.scene()["row"]["mentions"], corrected["mentions"]);
    drop(page);
    sandbox.succeed("update out");
    sandbox.fail("export out --format jsonl -o gold.jsonl --accepted", 0, "wrote 1 image");
    assert!(boxes(&sandbox.read_json("gold.jsonl")[0], "a frisbee").is_empty());
    sandbox.succeed("train gold.jsonl -o my.model");
    sandbox.succeed("annotate in.jsonl -o out --overwrite --model my.model");
    let figures = sandbox.json("eval gold.jsonl out");
    assert!(
        ["mention_f1", "coref_f1", "subset_f1", "grounding_f1"].iter().all(|name| figures[name] == 100.0),
        "{figures}"
    );

    let mut row = input();
    row["captions"].as_array_mut().unwrap().push("A lawn.".into());
    sandbox.write_rows("changes.jsonl", &[row]);
    sandbox.fail("update out changes.jsonl", 0, "since it was accepted");
    assert_eq!(sandbox.rows("out")[0]["reviewed"], "corrected");
}

#[test]
fn the_server_answers_only_its_own_page_and_gives_only_the_tables_pictures() {
    let sandbox = table();
    let png = b"\x89PNG\r\n\x1a\n";
    ["pictures/0.jpg", "pictures/other.jpg", "secret.jpg"].iter().for_each(|name| sandbox.write(name, png));
    sandbox
        .write_rows("changes.jsonl", &[json!({ "image_id": 1, "file_name": "../secret.jpg", "captions": ["A key."] })]);
    sandbox.succeed("update out changes.jsonl");
    let page = Page::open(&sandbox, "out --images pictures");
    let statuses = ["/picture?id=0", "/picture?id=1", "/picture?id=other.jpg", "/other.jpg", "/../in.jsonl"]
        .map(|path| page.send(&format!("GET {path}"), "Host: HOST", "").0);
    assert_eq!(statuses, [200, 404, 404, 404, 404]);
    for headers in ["Host: site.test", "Host: HOST\nOrigin: http://site.test", "Host: HOST\nSec-Fetch-Site: same-site"]
    {
        assert_eq!(page.send("GET /api/scene?id=0", headers, "").0, 403, "{headers}");
    }
    let accept = json!({ "image_id": "0", "version": page.scene()["version"], "accept": {} }).to_string();
    for headers in [
        OWN.replace("http://HOST", "http://localhost:1"),
        OWN.replace("Origin", "Other"),
        OWN.replace("application/json", "text/plain"),
    ] {
        assert_eq!(page.send("POST /api/correct", &headers, &accept).0, 403, "{headers}");
    }
    assert_eq!(page.send("POST /api/correct", OWN, &accept.replace("version\":\"", "version\":\"0")).0, 409);
    assert_eq!(page.send("POST /api/correct", OWN, "{").0, 400);
    let past_the_end = json!({ "caption": CAPTIONS[2], "occurrence": 0, "char_start": 3, "char_end": 99 });
    assert_eq!(page.submit(json!({ "edit": { "kind": "span", "from": null, "to": past_the_end } })).0, 409);
    assert!(!sandbox.path("out/corrections.jsonl").exists());
}

#[test]
fn scenes_are_found_by_id_word_type_and_category() {
    let sandbox = Sandbox::new();
    let rows: Vec<Value> = (0..150).map(gold_scene).collect();
    sandbox.write_rows("gold.jsonl", &rows);
    let page = Page::open(&sandbox, "gold.jsonl");
    await_until(|| page.get("/api/scenes")["whole"] == true);
    for (query, sign) in
        [("words=HORSE+kite", ["horse", "kite"]), ("type=people", ["people"; 2]), ("category=truck", ["truck"; 2])]
    {
        let expected = rows.iter().filter(|row| sign.iter().all(|word| row.to_string().contains(word))).count();
        assert!(expected > 0 && page.get(&format!("/api/scenes?{query}"))["matches"] == expected, "{query}");
    }
    assert_eq!(page.get("/api/scenes?words=14")["scenes"][0]["image_id"], "14");
    assert_eq!(list(&page.get("/api/scenes?offset=100")["scenes"]).len(), 50);
    assert_eq!(page.submit(json!({ "accept": {} })).0, 409);
}

#[test]
fn a_rejected_change_or_a_repeated_id_keeps_no_other_correction_out_of_the_table() {
    let sandbox = Sandbox::new();
    let twin = json!({ "image_id": "twin", "captions": CAPTIONS });
    sandbox.write_rows("in.jsonl", &[input(), twin.clone(), twin.clone()]);
    sandbox.succeed("annotate in.jsonl -o out");
    let line = |number: u64, image_id: &str| json!({ "format_version": 1, "number": number, "image_id": image_id, "time": 0, "kind": "visual", "mention": key("a park"), "visual": false });
    sandbox.write_rows("out/corrections.jsonl", &[line(1, "0"), line(2, "twin")]);
    let crowded = json!({ "image_id": 0, "captions": ["a dog and ".repeat(1200), "a cat and ".repeat(1200)] });
    sandbox.write_rows("changes.jsonl", &[crowded, twin]);
    let told = sandbox.fail(
        "update out changes.jsonl",
        0,
        "correction 2 of image twin does not apply: its image has several rows",
    );
    assert!(told.stderr.contains("rejected 2 rows") && !told.stderr.contains("correction 1"), "{told:?}");
    assert_eq!(*entity(&sandbox.rows("out")[0], "a park"), Value::Null);
    sandbox.succeed("annotate in.jsonl -o out --overwrite");
}

fn chains(row: &Value) -> Vec<&Value> {
    list(&row["mentions"]).iter().map(|mention| &mention["entity_index"]).collect()
}

#[test]
fn a_subset_is_of_whole_entities_under_any_model() {
    let sandbox = table();
    let page = Page::open(&sandbox, "out");
    let first = page.scene()["row"].take();
    let subset =
        |whole, holds| json!({ "kind": "subset", "part": key("A puppy"), "whole": key(whole), "holds": holds });
    let without = page.correct(subset("Two dogs", false));
    assert_eq!((chains(&without), boxes(&without, "Two dogs")), (chains(&first), vec![0, 1]));
    assert_eq!(without["relations"], json!([]));
    let row = page.correct(subset("a park", true));
    assert_eq!(chains(&row), chains(&first));
    assert_eq!(row["relations"][0]["confidence"], 1.0);
    drop(page);

    // This pipeline joins no mentions, but the corrections name a whole chain.
    sandbox.write("apart.toml", "inference.coreference_weight = 0");
    sandbox.succeed("annotate in.jsonl -o out --overwrite --pipeline apart.toml");
    let row = sandbox.rows("out").remove(0);
    assert_eq!(entity(&row, "A brown dog"), entity(&row, "A puppy"));
    let is_it = |own: &Value| [&own["source"], &own["target"]] == [entity(&row, "A puppy"), entity(&row, "a park")];
    assert!(list(&row["relations"]).iter().any(is_it), "{row}");
}

#[test]
fn an_undone_correction_is_redone_in_its_place() {
    let sandbox = table();
    let page = Page::open(&sandbox, "out");
    link(&page, "a park", 2, true);
    let last = link(&page, "a park", 2, false);
    page.correct(json!({ "kind": "undo", "undone": 1 }));
    assert_eq!(page.correct(json!({ "kind": "redo", "redone": 1 })), last);
    page.correct(json!({ "kind": "undo", "undone": 2 }));
    link(&page, "a park", 0, true);
    assert_eq!(page.submit(json!({ "edit": { "kind": "redo", "redone": 2 } })).0, 409);
}

#[test]
fn corrections_that_have_not_reached_the_table_are_named_or_taken_in() {
    let sandbox = table();
    let line = json!({ "format_version": 2, "number": 1, "image_id": "0", "time": 0, "kind": "visual", "mention": key("a park"), "visual": false });
    sandbox.write_rows("out/corrections.jsonl", &[line]);
    let pending = "the corrections of 1 image, such as 0, are not in the table yet";
    assert!(sandbox.succeed("status out").stdout.contains(pending));
    assert_eq!(sandbox.json("status out")["pending_corrections"], json!(["0"]));
    for command in ["stats out", "show out 0", "audit out/scenes"] {
        sandbox.fail(command, 0, pending);
    }
    sandbox.fail("export out --format jsonl -o rows.jsonl", 0, "first put the corrections of 1 image in the table");
    assert_eq!(*entity(&sandbox.read_json("rows.jsonl")[0], "a park"), Value::Null);
    assert!(sandbox.succeed("status out").stdout.starts_with("complete"));
}

#[test]
fn ctrl_c_puts_the_last_corrections_in_the_table() {
    let sandbox = table();
    let page = Page::open(&sandbox, "out");
    assert_eq!(page.submit(json!({ "accept": {} })).0, 200);
    page.server.signal("INT");
    page.server.wait().expect(0, "Ctrl-C stops");
    assert_eq!(sandbox.rows("out")[0]["reviewed"], "accepted");
}

#[test]
fn a_later_correction_does_not_keep_an_undone_merge_alive() {
    let sandbox = table();
    let page = Page::open(&sandbox, "out");
    let first = page.scene()["row"].take();
    page.correct(json!({ "kind": "merge", "mentions": [key("a park"), key("A puppy")] }));
    let last = link(&page, "a park", 2, true);
    let row = page.correct(json!({ "kind": "undo", "undone": 1 }));
    assert_eq!((chains(&row), boxes(&row, "a park")), (chains(&first), vec![2]));
    assert_eq!(page.correct(json!({ "kind": "redo", "redone": 1 })), last);
}
