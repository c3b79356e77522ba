use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use fastrand::Rng;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

/// A folder to work in. Commands run there, and all paths are relative to it.
pub struct Sandbox(tempfile::TempDir);

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Killed when dropped, so that a failed test leaves no process behind.
pub struct Running(Option<Child>);

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn write_rows(&self, name: &str, rows: &[Value]) {
        self.write(name, lines(rows));
    }

    pub fn read_json(&self, name: &str) -> Vec<Value> {
        serde_json::Deserializer::from_slice(&fs::read(self.path(name)).unwrap())
            .into_iter()
            .map(Result::unwrap)
            .collect()
    }

    pub fn start(&self, arguments: &str) -> Running {
        self.start_with(arguments, &[])
    }

    pub fn start_with(&self, arguments: &str, variables: &[(&str, &str)]) -> Running {
        let mut command = Command::new(env!("CARGO_BIN_EXE_entiflow"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path()).env_remove("RUST_BACKTRACE");
        command.envs(variables.iter().copied());
        Running(Some(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()))
    }

    #[track_caller]
    pub fn succeed(&self, arguments: &str) -> Ended {
        self.start(arguments).wait().expect(0, "")
    }

    #[track_caller]
    pub fn fail(&self, arguments: &str, code: i32, words: &str) -> Ended {
        self.start(arguments).wait().expect(code, words)
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.succeed(&format!("{arguments} --json")).stdout).unwrap()
    }

    /// Annotates into a new folder, and returns its rows.
    #[track_caller]
    pub fn annotate(&self, arguments: &str) -> Vec<Value> {
        let output = format!("out{}", fs::read_dir(self.0.path()).unwrap().count());
        self.succeed(&format!("annotate {arguments} -o {output}"));
        self.rows(&output)
    }

    pub fn parts(&self, output: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(output).join("scenes")).into_iter().flatten();
        let mut parts: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        parts.sort();
        parts
    }

    pub fn rows(&self, output: &str) -> Vec<Value> {
        read_parquet(&self.parts(output))
    }

    /// Whether a finished run's parts are another's, byte for byte.
    #[track_caller]
    pub fn assert_same_table(&self, output: &str, unbroken: &str) {
        let contents = |output| self.parts(output).iter().map(|part| fs::read(part).unwrap()).collect::<Vec<_>>();
        assert!(self.path(output).join("_SUCCESS").exists(), "{output} is unfinished");
        assert!(contents(output) == contents(unbroken), "{output} differs from {unbroken}");
    }

    pub fn await_parts(&self, output: &str, count: usize) {
        await_until(|| self.parts(output).len() >= count);
    }
}

#[track_caller]
pub fn await_until(ready: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !ready() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_millis(1));
    }
}

pub fn read_parquet(files: &[PathBuf]) -> Vec<Value> {
    let mut writer = arrow::json::WriterBuilder::new()
        .with_explicit_nulls(true)
        .build::<_, arrow::json::writer::LineDelimited>(Vec::new());
    for file in files {
        let batches = ParquetRecordBatchReaderBuilder::try_new(File::open(file).unwrap()).unwrap().build().unwrap();
        batches.for_each(|batch| writer.write(&batch.unwrap()).unwrap());
    }
    serde_json::Deserializer::from_slice(&writer.into_inner()).into_iter().map(Result::unwrap).collect()
}

/// Rows without their confidences and supports, whose last digits differ between builds and processors.
pub fn decisions(rows: &[Value]) -> Vec<Value> {
    let strip = |value: &Value| match value {
        Value::Array(items) => decisions(items).into(),
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(name, _)| !name.ends_with("confidence") && *name != "support");
            kept.map(|(name, value)| (name.clone(), decisions(std::slice::from_ref(value)).remove(0))).collect()
        }
        _ => value.clone(),
    };
    rows.iter().map(strip).collect()
}

/// Each image's decisions. No image may have two rows.
#[track_caller]
pub fn by_id(rows: &[Value]) -> BTreeMap<String, Value> {
    let images: BTreeMap<_, _> =
        decisions(rows).into_iter().map(|row| (row["image_id"].as_str().unwrap().to_owned(), row)).collect();
    assert_eq!(images.len(), rows.len(), "an image is doubled");
    images
}

impl Running {
    pub fn first_line(&mut self) -> String {
        BufReader::new(self.0.as_mut().unwrap().stdout.as_mut().unwrap()).lines().next().unwrap().unwrap()
    }

    #[cfg(target_os = "linux")]
    pub fn has_open(&self, name: &str) -> bool {
        let files = fs::read_dir(format!("/proc/{}/fd", self.0.as_ref().unwrap().id())).unwrap();
        files.flatten().any(|file| fs::read_link(file.path()).is_ok_and(|path| path.ends_with(name)))
    }

    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.0.as_ref().unwrap().id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    pub fn wait(mut self) -> Ended {
        let output = self.0.take().unwrap().wait_with_output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Ended { code: output.status.code(), stdout, stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(child) = &mut self.0 {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

impl Ended {
    #[track_caller]
    pub fn expect(self, code: i32, words: &str) -> Self {
        assert!(self.code == Some(code) && self.stderr.contains(words), "expected exit {code} and {words:?}: {self:?}");
        assert!(!self.stderr.contains("panicked") && !self.stderr.contains("a bug in"), "{self:?}");
        self
    }
}

pub fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| format!("{row}\n")).collect()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

/// A labelled scene of two creatures of one kind and an object, which varies with its number.
pub fn gold_scene(number: usize) -> Value {
    let mut random = Rng::with_seed(number as u64);
    let kinds = [
        ("dog", "dogs", "dog", "animals"),
        ("man", "men", "person", "people"),
        ("horse", "horses", "horse", "animals"),
        ("girl", "girls", "person", "people"),
    ];
    let (one, many, category, kind) = random.choice(kinds).unwrap();
    let thing = random.choice(["bench", "frisbee", "truck", "kite"]).unwrap();
    let place = random.choice(["park", "field", "street"]).unwrap();
    let captions = [
        [(format!("Two {many}"), 0), (format!("a {thing}"), 1)],
        [(format!("A {} {one}", random.choice(["small", "happy", "tall"]).unwrap()), 2), (format!("the {place}"), 3)],
        [(format!("A {thing}"), 1), (format!("some {many}"), 0)],
    ];
    let mut texts = Vec::new();
    let mut mentions = Vec::new();
    for (index, [(first, subject), (second, object)]) in captions.into_iter().enumerate() {
        let text = format!("{first} {} {second}.", random.choice(["standing near", "beside", "seen by"]).unwrap());
        for (phrase, start, entity) in [(&first, 0, subject), (&second, text.len() - 1 - second.len(), object)] {
            mentions.push(json!({ "caption_index": index, "char_start": start, "char_end": start + phrase.len(), "phrase": phrase, "entity_index": entity }));
        }
        texts.push(json!({ "caption_id": (3 * number + index).to_string(), "text": text }));
    }
    let region = |(index, (category, side)): (usize, (&str, u32))| {
        let x = 200 * index as u32 + random.u32(..30);
        let y = random.u32(50..200);
        json!({ "region_id": (3 * number + index).to_string(), "x": x, "y": y, "width": side, "height": f64::from(side) + 0.1, "category": category, "crowd": false })
    };
    let regions: Vec<_> = [(category, 190), (category, 120), (thing, 90)].into_iter().enumerate().map(region).collect();
    let entity = |kind: &str, regions: &[usize]| json!({ "type": kind, "links": regions.iter().map(|region| json!({ "region_index": region })).collect::<Vec<_>>() });
    json!({
        "image_id": number.to_string(), "file_name": format!("{number}.jpg"), "image_width": 640, "image_height": 480,
        "captions": texts, "regions": regions, "mentions": mentions,
        "entities": [entity(kind, &[0, 1]), entity("other", &[2]), entity(kind, &[0]), entity("scene", &[])],
        "relations": [{ "kind": "subset", "source": 2, "target": 0 }],
    })
}

pub fn without(mut row: Value, keys: &[&str]) -> Value {
    row.as_object_mut().unwrap().retain(|key, _| !keys.contains(&key.as_str()));
    row
}

pub fn scenes(count: usize) -> Vec<Value> {
    (0..count).map(|number| without(gold_scene(number), &["mentions", "entities", "relations"])).collect()
}
