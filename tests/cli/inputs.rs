//! Files as users bring them give the clean file's result, or an error that names the cause.

use serde_json::{Value, json};

use crate::forms::{as_number, coco, gzip, meaning, with_clean_table};
use crate::support::{Sandbox, gold_scene, lines, scenes, without};

#[test]
fn json_tables_read_alike_however_they_are_saved() {
    let (sandbox, clean) = with_clean_table();
    let rows = scenes(6);
    let text = lines(&scenes(6));
    let loose = rows.iter().map(|row| {
        let mut row = row.clone();
        (row["image_id"], row["image_width"], row["regions"][0]["crowd"]) =
            (as_number(&row["image_id"]), json!(640.0), json!(0));
        (row["mentions"], row["entities"]) = (Value::Null, json!("labels are never read"));
        row
    });
    let files: [(&str, Vec<u8>); 9] = [
        ("array.jsonl", json!(rows).to_string().into()),
        ("windows.jsonl", format!("\u{feff}{}\r\n", text.replace('\n', "\r\n\r\n")).into()),
        ("unended.ndjson", text.trim_end().into()),
        ("lines.json", text.clone().into()),
        ("array.json", format!("{:#}", json!(rows)).into()),
        ("pretty.json", rows.iter().flat_map(|row| format!("{row:#}\n").into_bytes()).collect()),
        ("members.jsonl.gz", [gzip(&lines(&rows[..2])), gzip(&lines(&rows[2..]))].concat()),
        ("packed.JSONL.zst", zstd::encode_all(text.as_bytes(), 1).unwrap()),
        ("loose.jsonl", lines(&loose.collect::<Vec<_>>()).into()),
    ];
    for (name, bytes) in files {
        sandbox.write(name, bytes);
        assert_eq!(sandbox.annotate(name), clean, "{name}");
    }
}

#[test]
fn folders_and_globs_find_tables_and_keep_partitions() {
    let (sandbox, clean) = with_clean_table();
    sandbox.write_rows("data/split=a%20b/x/part-0.jsonl", &scenes(6)[..4]);
    sandbox.write_rows("data/split=val/part-0.jsonl", &scenes(6)[4..]);
    for other in
        ["data/_SUCCESS", "data/.part-0.jsonl.crc", "data/_temporary/0/part.jsonl", "data/split=val/empty.jsonl"]
    {
        sandbox.write(other, if other.contains("empty") { "" } else { "not a table" });
    }
    for input in ["data", "data/", "data/*", "./data/**/*.jsonl"] {
        let rows = sandbox.annotate(input);
        assert_eq!((&rows[0]["split"], &rows[5]["split"]), (&json!("a b"), &json!("val")), "{input}");
        assert_eq!(rows.into_iter().map(|row| without(row, &["split"])).collect::<Vec<_>>(), clean, "{input}");
    }
}

#[test]
fn rows_of_one_caption_are_grouped_across_files() {
    let (sandbox, clean) = with_clean_table();
    for caption in 0..3 {
        let rows = scenes(6).into_iter().map(|mut row| {
            (row["caption"], row["caption_id"]) =
                (row["captions"][caption]["text"].clone(), row["captions"][caption]["caption_id"].clone());
            without(row, &["captions"])
        });
        sandbox.write_rows(&format!("loose/{caption}.jsonl"), &rows.collect::<Vec<_>>());
    }
    assert_eq!(sandbox.annotate("loose"), clean);
}

#[test]
fn a_pipeline_maps_column_names() {
    let (sandbox, clean) = with_clean_table();
    let names = [
        ("image_id", "id"),
        ("captions", "sentences"),
        ("caption_id", "id"),
        ("text", "raw"),
        ("regions", "objects"),
        ("width", "w"),
    ];
    sandbox.write(
        "theirs.jsonl",
        names.iter().fold(lines(&scenes(6)), |text, (ours, theirs)| {
            text.replace(&format!("\"{ours}\""), &format!("\"{theirs}\""))
        }),
    );
    sandbox.write(
        "map.toml",
        names.iter().fold("[columns]\n".to_owned(), |text, (ours, theirs)| format!("{text}{ours} = '{theirs}'\n")),
    );
    sandbox.fail("annotate theirs.jsonl -o out", 1, "it has no `captions` column");
    let flags = names.map(|(ours, theirs)| format!("--column {ours}={theirs}")).join(" ");
    assert_eq!(sandbox.annotate(&format!("theirs.jsonl {flags}")), clean);
    sandbox.fail("annotate theirs.jsonl -o out --column captons=sentences", 2, "did you mean `captions`?");
    assert_eq!(sandbox.annotate("theirs.jsonl --pipeline map.toml"), clean);
}

#[test]
fn other_keys_survive_exactly_and_so_does_a_second_pass() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.jsonl",
        r#"{"url":"a\"b","image_id":1,"captions":["A cat."],"n":123456789012345678901234567890,"p":[0.10]}"#,
    );
    sandbox.succeed("annotate in.jsonl -o first");
    let first = sandbox.rows("first");
    assert_eq!(first[0]["extra"], r#"{"url":"a\"b","n":123456789012345678901234567890,"p":[0.10]}"#);
    sandbox.write_rows("exported.jsonl", &first);
    for again in ["first", "exported.jsonl"] {
        let [second, first] =
            [sandbox.annotate(again).remove(0), first[0].clone()].map(|row| without(row, &["given_mentions"]));
        assert_eq!(second, first);
    }
}

#[test]
fn a_table_without_ids_is_named_by_its_pictures() {
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", "{\"captions\":[\"A cat.\"],\"file_name\":\"a.jpg\"}\n{\"captions\":[]}\n");
    assert_eq!(
        sandbox.annotate("in.jsonl").iter().map(|row| row["image_id"].as_str().unwrap()).collect::<Vec<_>>(),
        ["a.jpg", "in.jsonl@44"]
    );
}

#[test]
fn a_flickr_folder_is_read_with_its_labels() {
    let sandbox = Sandbox::new();
    sandbox.write("f/Sentences/5.txt", "[/EN#1/people Two men] greet [/EN#0/notvisual each other] .\r\n[/EN#2/people A man] in [/EN#3/scene a café] .\r\n");
    let object = |names: &str, left: u32| {
        format!(
            "<object>{names}<bndbox><xmin>{left}</xmin><ymin>1</ymin><xmax>{}</xmax><ymax>300</ymax></bndbox></object>",
            left + 99
        )
    };
    let objects = object("<name>1</name>", 201)
        + &object("<name>1</name><name>2</name>", 1)
        + "<object><name>3</name><scene>1</scene></object>";
    sandbox.write(
        "f/Annotations/5.xml",
        format!("<annotation><size><width>500</width><height>333</height></size>{objects}</annotation>"),
    );
    sandbox.write("f/test.txt", "5\n");
    let shown = sandbox.succeed("show f 5").stdout;
    assert!(
        shown.contains("[Two men]0 greet [each other] .") && shown.contains("people, subset of 0, box 0\n"),
        "{shown}"
    );
    let rows = sandbox.annotate("f --pipeline flickr30k");
    assert_eq!(
        rows[0]["regions"][1],
        json!({ "region_id": "1", "x": 200.0, "y": 0.0, "width": 100.0, "height": 300.0, "category": null, "crowd": false, "detected": false, "features": null, "score": null })
    );
    assert_eq!(
        (&rows[0]["mentions"][3]["phrase"], &rows),
        (&json!("a café"), &sandbox.annotate("f/test.txt --pipeline flickr30k"))
    );
}

#[test]
fn a_wrong_file_gets_an_error_that_names_it_and_the_cause() {
    let sandbox = Sandbox::new();
    let text = lines(&scenes(6));
    sandbox.write("good.jsonl", &text);
    sandbox.succeed("annotate good.jsonl -o good");
    let half = |bytes: &[u8]| bytes[..bytes.len() / 2 + 9].to_vec();
    let files = [
        ("cut.json", half(coco(as_number)[0].to_string().as_bytes()), "truncated: EOF while parsing"),
        ("cut.jsonl", half(text.as_bytes()), "truncated: the file ends inside its last line"),
        ("cut.jsonl.gz", half(&gzip(&text)), "truncated"),
        ("cut.parquet", half(&std::fs::read(&sandbox.parts("good")[0]).unwrap()), "truncated or not Parquet"),
        (
            "nan.json",
            br#"{"images": [{"width": NaN}]}"#.into(),
            "not sound COCO JSON: expected value at line 1 column 23 (NaN",
        ),
        ("empty.jsonl", Vec::new(), "the file is empty"),
        ("wide.jsonl", "\u{feff}{}".encode_utf16().flat_map(u16::to_le_bytes).collect(), "it is UTF-16"),
        ("table.json", b"image_id,caption\n1,A dog\n".into(), "it is not JSON, JSON Lines or Parquet"),
        ("sheet.xlsx", b"PK\x03\x04".into(), "it is a workbook"),
        ("package.json", b"{\n \"name\": \"x\"\n}".into(), "not a scene table"),
        ("notes.txt", b"A dog, running.\n".into(), "not a scene table"),
    ];
    for (name, bytes, cause) in files {
        sandbox.write(name, bytes);
        sandbox.fail(&format!("annotate {name} -o out"), 1, &format!("{name}: {cause}"));
    }
    sandbox.fail("annotate absent.json -o out", 1, "absent.json: no such file");
    sandbox.fail("annotate *.avro -o out", 1, "no file matches");
    sandbox.fail("annotate good.jsonl -o out --model good.jsonl", 1, "good.jsonl: not an entiflow model");
    sandbox.fail("annotate good.jsonl -o out --device cuda:99", 1, "cannot use cuda:99");
    sandbox.fail("annotate good.jsonl -o out --shard 2/2", 2, "counts from 0");
    sandbox.write("typo.toml", "[inference]\nlink_treshold = 0.4");
    sandbox.fail("annotate good.jsonl -o out --pipeline typo.toml", 1, "did you mean `link_threshold`?");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn labels_in_the_input_change_nothing() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("gold.jsonl", &[gold_scene(1)]);
    sandbox.write(
        "bare.jsonl",
        without(gold_scene(1), &["entities", "relations"]).to_string().replace("entity_index", "unread"),
    );
    assert_eq!(sandbox.annotate("gold.jsonl"), sandbox.annotate("bare.jsonl"));
}

#[test]
fn a_folders_name_gives_its_rows_their_size() {
    let (sandbox, clean) = with_clean_table();
    let sizeless: Vec<_> = scenes(6).into_iter().map(|row| without(row, &["image_width", "image_height"])).collect();
    sandbox.write_rows("in/image_width=640/image_height=480/0.jsonl", &sizeless);
    assert_eq!(sandbox.annotate("in"), clean);
}

#[test]
fn captions_that_are_no_sentences_get_a_warning() {
    let sandbox = Sandbox::new();
    let cases = [
        (json!(["a", "dog", "runs"]), "are single words"),
        (json!(["['A dog.', 'A cat.']"]), "saved as text"),
        (json!(["pictures/1.jpg"]), "names of files"),
        (json!(["USER: <image> What is it? ASSISTANT: A dog."]), "marks of a chat"),
        (json!(["一只狗 在跑"]), "only English"),
    ];
    for (captions, warning) in cases {
        sandbox.write_rows("in.jsonl", &[json!({ "image_id": 1, "captions": captions })]);
        sandbox.fail("annotate in.jsonl --dry-run", 0, warning);
    }
    sandbox.write_rows("in.jsonl", &scenes(6));
    assert_eq!(sandbox.succeed("annotate in.jsonl --dry-run").stderr, "");
}

#[test]
fn a_table_whose_files_hold_deleted_rows_is_refused() {
    let sandbox = Sandbox::new();
    let logs = [("Delta Lake", "_delta_log/0.json"), ("Iceberg", "metadata/v1.metadata.json"), ("Hudi", ".hoodie/x")];
    for (folder, (name, log)) in logs.into_iter().enumerate() {
        sandbox.write_rows(&format!("{folder}/rows.jsonl"), &scenes(1));
        sandbox.write(&format!("{folder}/{log}"), "{}");
        sandbox.fail(&format!("annotate {folder} -o out"), 1, name);
    }
}

#[test]
fn rows_of_one_file_may_differ_in_their_names() {
    let (sandbox, clean) = with_clean_table();
    let mut rows = scenes(6);
    for (row, ours, other) in [(1, "captions", "caption"), (2, "captions", "text"), (3, "regions", "objects")] {
        rows[row][other] = rows[row].as_object_mut().unwrap().remove(ours).unwrap();
    }
    rows[4]["text"] = "Words on a sign".into();
    sandbox.write_rows("in.jsonl", &rows);
    assert_eq!(meaning(&sandbox.annotate("in.jsonl")), meaning(&clean));
}
