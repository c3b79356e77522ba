//! CSV and TSV, as spreadsheets and programs save them.

use serde_json::{Value, json};

use crate::forms::{meaning, row_for_each, sides, with_clean_table};
use crate::support::{Sandbox, list};

fn sheet(header: &str, rows: Vec<Value>) -> String {
    let cell = |cell: &Value| cell.as_str().map_or_else(|| cell.to_string(), str::to_owned);
    let line = |row: &Value| list(row).iter().map(cell).collect::<Vec<_>>().join(",") + "\n";
    format!("{header}\n{}", rows.iter().map(line).collect::<String>())
}

#[test]
fn sheets_read_alike_however_they_are_saved() {
    let (sandbox, clean) = with_clean_table();
    let captions =
        sheet("Image ID,Caption", row_for_each("captions", |scene, c| json!([scene["image_id"], c["text"]])));
    let boxes = row_for_each("regions", |scene, region| {
        let [x, y, width, height] = sides(region);
        json!([scene["image_id"], 640, 480, region["category"], x, y, width, height])
    });
    let boxes = sheet("image_id,image_width,image_height,label,x,y,width,height", boxes);
    let utf16 = |text: String| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    type Saver<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let savers: [Saver; 8] = [
        &|text| text.into(),
        &|text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        &|text| text.replace('\n', "\r").into(),
        &|text| format!("```csv\n{text}```\n").into(),
        &|text| utf16(format!("\u{feff}{}", text.replace(',', "\t"))),
        &|text| format!("sep=;\n{}", text.replace(',', ";").replace(".1", ",1").replace(".0", ",0")).into(),
        &|text| format!("Our scenes,,\n\n{},,\n", text.replace('\n', ",,\n")).into(),
        &|text| text.lines().flat_map(|line| format!("\"{}\"\n", line.replace(',', "\",\"")).into_bytes()).collect(),
    ];
    for (number, saved) in savers.into_iter().enumerate() {
        sandbox.write("captions.csv", saved(&captions));
        sandbox.write("boxes.csv", saved(&boxes));
        assert_eq!(meaning(&sandbox.annotate("captions.csv boxes.csv")), meaning(&clean), "saver {number}");
    }
}

#[test]
fn text_stays_as_it_was_typed() {
    let sandbox = Sandbox::new();
    sandbox.write("in.csv", "image_id,caption,note\n007,\"A \"\"hot\"\" dog,\nin a bun.\",=1+1\n");
    sandbox.write("in.tsv", "image_id\tcaption\n007\t\"Stop\" is on a sign.\n");
    sandbox.write("in.token", "a.jpg#0\t\"Stop is on a sign .\n");
    let [csv, tsv, token] = ["in.csv", "in.tsv", "in.token"].map(|name| sandbox.annotate(name).remove(0));
    assert_eq!([&csv["image_id"], &csv["note"], &token["file_name"]], ["007", "=1+1", "a.jpg"]);
    let texts = [&csv, &tsv, &token].map(|row| &row["captions"][0]["text"]);
    assert_eq!(texts, ["A \"hot\" dog,\nin a bun.", "\"Stop\" is on a sign.", "\"Stop is on a sign ."]);
    sandbox.write("in.tsv", "image_id\tcaption\n1\t\"Stop on a sign.\n2\tA screen of 20\"\n");
    assert_eq!(sandbox.annotate("in.tsv").len(), 2);
}

#[test]
fn what_could_be_read_two_ways_is_refused_with_its_cause() {
    let sandbox = Sandbox::new();
    let cases: [(&[u8], i32, &str); 13] = [
        (b"image_id,caption\n1,A dog runs.\n2,NA\n", 0, "kept \"NA\" as a caption"),
        (b"image_id,caption\n1,A caf\xe9.\n", 1, "line 2 is not UTF-8"),
        (b"image_id,caption\n1,\"A dog.\n2,A cat.\n", 1, "row 2: a cell starts with a quotation mark"),
        (b"image_id,caption,caption\n1,A dog.,A cat.\n", 1, "two columns named `caption`"),
        (b"image_id;caption;x;y;w;h\n1;A dog.;1,234;0;9;9\n", 1, "may mark decimals or thousands"),
        (b"image_id,caption\n1,A dog, running.\n", 3, "needs quotation marks"),
        (b"image_id,caption\n1,A dog runs\nand a cat sits.\n", 0, "a line break in it needs quotation marks"),
        (b"image_id,caption\n1,\n2,\n", 0, "its first rows have no captions"),
        (b"1,A dog runs.\n2,A cat sits.\n", 1, "its first line is not a header"),
        (b",caption\n1,A dog runs.\n", 1, "only [column_1, caption]; --column image_id="),
        (b"image_id,caption\n1,\"[A dog runs., A cat sits.]\"\n", 0, "lists or objects that were saved as text"),
        (b"image_id,caption,caption2\n1,A dog runs.,A cat sits.\n", 0, "did not read `caption2`"),
        (b"image_id,caption\n1.00009E+11,A dog.\n", 3, "a spreadsheet has rounded"),
    ];
    for (text, code, cause) in cases {
        sandbox.write("in.csv", text);
        sandbox.fail("annotate in.csv -o out --overwrite", code, cause);
    }
}
