//! Random sequences of commands, kills and damage, against a plain model of the table.
//!
//! After each step the table is the model's, or the command has failed and named the damaged file.
//! `ACCIDENT_SEEDS` sets a longer run.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Ended, Sandbox, list};

const IMAGES: usize = 1100;
const STEPS: usize = 16;
/// Every scene has it, so a correction of it always applies.
const FIRST_CAPTION: &str = "A dog runs.";

/// By image: its second caption, and whether a person has said that the first one's dog cannot be seen.
type Table = BTreeMap<String, (String, bool)>;

struct World {
    sandbox: Sandbox,
    random: Rng,
    /// The output folder, and what `annotate` made it of.
    folder: String,
    input: BTreeMap<String, String>,
    captions: BTreeMap<String, String>,
    corrected: Vec<String>,
    history: Vec<String>,
}

fn row(id: &str, caption: &str) -> Value {
    json!({ "image_id": id, "captions": [FIRST_CAPTION, caption] })
}

impl World {
    fn new(seed: u64) -> Self {
        let input: BTreeMap<_, _> = (0..IMAGES).map(|id| (id.to_string(), format!("{id} cats."))).collect();
        let mut world = Self {
            sandbox: Sandbox::new(),
            random: Rng::with_seed(seed),
            folder: "out".into(),
            captions: input.clone(),
            input,
            corrected: Vec::new(),
            history: vec![format!("seed {seed}")],
        };
        world
            .sandbox
            .write("in.json", world.input.iter().map(|(id, caption)| row(id, caption)).collect::<Value>().to_string());
        world.run_to_the_end("annotate in.json -o out");
        world
    }

    fn run(&mut self, command: &str) -> Ended {
        let ended = self.sandbox.start(command).wait();
        self.history.push(format!("{command}: {ended:?}").chars().take(400).collect());
        assert!(ended.code.is_some() && !ended.stderr.contains("a bug in"), "{:#?}", self.history);
        ended
    }

    #[track_caller]
    fn succeed(&mut self, command: &str) -> Ended {
        let ended = self.run(command);
        assert_eq!(ended.code, Some(0), "{:#?}", self.history);
        ended
    }

    /// It may be killed first. Whatever can be read meanwhile has no image twice.
    fn run_to_the_end(&mut self, command: &str) {
        if self.random.bool() {
            let running = self.sandbox.start(command);
            std::thread::sleep(Duration::from_millis(self.random.u64(..250)));
            drop(running);
            self.history.push(format!("killed {command}"));
            self.export();
        }
        self.succeed(command);
    }

    /// `None` if the command fails.
    fn export(&mut self) -> Option<Table> {
        let ended = self.run(&format!("export {} --format jsonl -o exported --overwrite", self.folder));
        let rows = (ended.code == Some(0)).then(|| self.sandbox.read_json("exported"))?;
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let of_row = |row: &Value| {
            let is_corrected = list(&row["mentions"])[0]["entity_index"].is_null();
            (text(&row["image_id"]), (text(&row["captions"][1]["text"]), is_corrected))
        };
        let table: Table = rows.iter().map(of_row).collect();
        assert_eq!(table.len(), rows.len(), "an image is doubled: {:#?}", self.history);
        Some(table)
    }

    fn expected(&self) -> Table {
        self.captions.iter().map(|(id, caption)| (id.clone(), (caption.clone(), self.corrected.contains(id)))).collect()
    }

    fn check(&mut self) {
        assert!(self.export() == Some(self.expected()), "the table is not the model: {:#?}", self.history);
        let figures: Value =
            serde_json::from_str(&self.succeed(&format!("stats {} --json", self.folder)).stdout).unwrap();
        assert_eq!(figures["images"], self.captions.len(), "{:#?}", self.history);
    }

    fn any_image(&mut self) -> String {
        self.random.usize(..IMAGES + 100).to_string()
    }

    fn update(&mut self) {
        let mut rows = BTreeMap::new();
        for _ in 0..self.random.usize(1..40) {
            let id = self.any_image();
            let caption = format!("{} birds.", self.random.u16(..));
            let change = match self.random.u8(..8) {
                _ if rows.contains_key(&id) => continue,
                0 | 1 => {
                    self.captions.remove(&id);
                    json!({ "image_id": id, "deleted": true })
                }
                // It is rejected, and its image stays as it is.
                2 if !rows.is_empty() => json!({ "image_id": id, "captions": [caption], "image_width": "n/a" }),
                _ => {
                    self.captions.insert(id.clone(), caption.clone());
                    row(&id, &caption)
                }
            };
            rows.insert(id, change);
        }
        self.sandbox.write_rows("changes.jsonl", &rows.into_values().collect::<Vec<_>>());
        self.run_to_the_end(&format!("update {} changes.jsonl --max-rejects 40", self.folder));
    }

    fn snapshot(&mut self) {
        self.captions.retain(|_, _| self.random.f32() > 0.02);
        self.sandbox
            .write_rows("all.jsonl", &self.captions.iter().map(|(id, caption)| row(id, caption)).collect::<Vec<_>>());
        self.run_to_the_end(&format!("update {} all.jsonl --snapshot", self.folder));
    }

    fn correct(&mut self) {
        let id = self.any_image();
        self.corrected.push(id.clone());
        let mention = json!({ "caption": FIRST_CAPTION, "occurrence": 0, "char_start": 0, "char_end": 5 });
        let number = self.corrected.len();
        let line = json!({ "format_version": 1, "number": number, "image_id": id, "time": number, "kind": "visual", "mention": mention, "visual": false });
        let log = self.sandbox.path(&format!("{}/corrections.jsonl", self.folder));
        writeln!(fs::File::options().create(true).append(true).open(log).unwrap(), "{line}").unwrap();
        self.run_to_the_end(&format!("update {}", self.folder));
    }

    fn overwrite(&mut self) {
        self.captions = self.input.clone();
        self.run_to_the_end(&format!("annotate in.json -o {} --overwrite", self.folder));
    }

    /// As for a new model.
    fn annotate_into_a_new_folder(&mut self) {
        let old = std::mem::replace(&mut self.folder, format!("out{}", self.history.len()));
        self.run_to_the_end(&format!("annotate {old} -o {}", self.folder));
    }

    fn any_file(&mut self) -> PathBuf {
        let root = self.sandbox.path(&self.folder);
        if self.random.bool() {
            return self.random.choice(self.sandbox.parts(&self.folder)).unwrap();
        }
        let receipts = root.join("_run/receipts").read_dir().unwrap().map(|entry| entry.unwrap().path());
        let records = ["_run/state.json", "_run/parts.json", "_run/manifest.json", "_run/report.json", "_SUCCESS"];
        let files: Vec<PathBuf> = records.map(|name| root.join(name)).into_iter().chain(receipts.min()).collect();
        self.random.choice(files.into_iter().filter(|file| file.exists()).collect::<Vec<_>>()).unwrap()
    }

    /// The table is read whole, or each reader names the file, which is then restored.
    fn damage(&mut self) {
        let file = self.any_file();
        let name = file.file_name().unwrap().to_str().unwrap().to_owned();
        let sound = fs::read(&file).unwrap();
        let mut damaged = sound.clone();
        let at = self.random.usize(..sound.len().max(1));
        let how = self.random.u8(..3);
        match how {
            0 => fs::remove_file(&file).unwrap(),
            1 if name.ends_with(".parquet") => damaged[at] ^= 1 << self.random.u8(..8),
            _ => damaged.truncate(at / 2),
        }
        if how > 0 {
            fs::write(&file, damaged).unwrap();
        }
        self.history.push(format!("damaged {name} in way {how} at byte {at}"));
        match self.export() {
            Some(table) if name != "_SUCCESS" => {
                assert!(table == self.expected(), "the damage went unnoticed: {:#?}", self.history);
                self.succeed(&format!("update {}", self.folder));
            }
            found => {
                let is_named = self.history.last().unwrap().contains(&name);
                assert!(found.map_or(is_named, |table| table == self.expected()), "{:#?}", self.history);
                fs::write(&file, sound).unwrap();
            }
        }
    }
}

#[test]
fn the_table_is_the_model_after_any_sequence_of_accidents() {
    for seed in 0..std::env::var("ACCIDENT_SEEDS").map_or(2, |seeds| seeds.parse().unwrap()) {
        let mut world = World::new(seed);
        for _ in 0..STEPS {
            match world.random.u8(..14) {
                0..4 => world.update(),
                4 => world.snapshot(),
                5..7 => world.correct(),
                7 => world.overwrite(),
                8 => world.annotate_into_a_new_folder(),
                _ => world.damage(),
            }
            world.check();
        }
    }
}
