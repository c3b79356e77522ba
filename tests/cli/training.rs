use serde_json::{Value, json};

use crate::support::{Sandbox, gold_scene, scenes};

fn with_gold() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_rows("train.jsonl", &(0..64).map(gold_scene).collect::<Vec<_>>());
    sandbox.write_rows("test.jsonl", &(64..84).map(gold_scene).collect::<Vec<_>>());
    sandbox
}

#[test]
fn every_scorer_learns_from_nothing() {
    let sandbox = with_gold();
    for scorer in ["entiflow", "logistic", "perceptron", "thesis"] {
        sandbox.write("p/small.toml", format!("model = '../{scorer}.model'\n[training]\nepochs = 4\ntagger_epochs = 4\narchitecture.scorer = '{scorer}'"));
        sandbox.write(
            "p/train.toml",
            std::fs::read_to_string(sandbox.path("p/small.toml")).unwrap().replace("model =", "# "),
        );
        sandbox.succeed(&format!("train train.jsonl -o {scorer}.model --pipeline p/train.toml"));
        let report = sandbox.json("eval test.jsonl --raw --pipeline p/small.toml");
        for figure in ["mention_f1", "coref_f1", "grounding_f1"] {
            assert!(report[figure].as_f64() > Some(80.0), "{scorer}: {figure} is {}", report[figure]);
        }
    }
}

#[test]
fn training_repeats_and_its_model_is_part_of_a_run() {
    let sandbox = with_gold();
    sandbox.write("short.toml", "[training]\nepochs = 1\ntagger_epochs = 1");
    sandbox.write("words.tsv", "dog\t9\tdog\tn\t5\tanimals\t\t1 0\ndogs\t9\tdog\tn\t5\tanimals\t\t0.6 0.8\n");
    let [first, second] = ["a", "b"].map(|name| {
        sandbox.succeed(&format!("train train.jsonl -o {name}.model --pipeline short.toml --words words.tsv"));
        std::fs::read(sandbox.path(&format!("{name}.model"))).unwrap()
    });
    assert!(first == second);
    sandbox.succeed("annotate test.jsonl -o out --model a.model");
    sandbox.fail("annotate test.jsonl -o out", 1, "a different model");

    sandbox.write("cut.model", &first[..first.len() / 2]);
    sandbox.fail("annotate test.jsonl -o other --model cut.model", 1, "cut.model: the model is truncated or damaged");
    sandbox.write("next.model", [&first[..8], &[99, 0, 0, 0], &first[12..]].concat());
    sandbox.fail("annotate test.jsonl -o other --model next.model", 1, "needs a newer entiflow");
}

#[test]
fn training_refuses_what_it_cannot_use_or_keep() {
    let sandbox = with_gold();
    sandbox.write_rows("bare.jsonl", &scenes(3));
    sandbox.fail("train bare.jsonl -o new.model", 1, "bare.jsonl, line 1: it has no labels");
    sandbox.fail("train train.jsonl -o test.jsonl", 1, "it exists and is not an entiflow model");
    let mut broken = gold_scene(0);
    broken["entities"][1]["links"][0]["region_index"] = 9.into();
    sandbox.write_rows("broken.jsonl", &[gold_scene(1), broken]);
    sandbox.fail("train broken.jsonl -o new.model", 1, "broken.jsonl, line 2: image 0: a link names region 9");
}

/// A scene of a domain whose words the model lacks, and whose categories are codes.
fn microscope_scene(number: usize) -> Value {
    let cells = [("leukocyte", "c1"), ("thrombocyte", "c2"), ("trypanosome", "c3"), ("schizont", "c4")];
    let mut order = [0, 1, 2, 3];
    fastrand::Rng::with_seed(number as u64).shuffle(&mut order);
    let [first, second] = [0, 1].map(|at| format!("one {}", cells[order[at]].0));
    let text = format!("{first} abuts {second}");
    let mention = |start: usize, phrase: &str, entity: usize| json!({ "caption_index": 0, "char_start": start, "char_end": start + phrase.len(), "entity_index": entity });
    let regions = [0, 1, 2, 3].map(|at| json!({ "bbox": [20 + 150 * at, 100, 90, 90], "category": cells[at].1 }));
    json!({
        "image_id": number, "image_width": 640, "image_height": 480, "captions": [text], "regions": regions,
        "mentions": [mention(0, &first, 0), mention(text.len() - second.len(), &second, 1)],
        "entities": ([0, 1].map(|at| json!({ "type": "other", "links": [{ "region_index": order[at] }] }))),
    })
}

#[test]
fn fine_tuning_learns_a_domain_and_keeps_the_old_one() {
    let sandbox = with_gold();
    sandbox.write_rows("new.jsonl", &(0..30).map(microscope_scene).collect::<Vec<_>>());
    sandbox.write_rows("new-test.jsonl", &(30..60).map(microscope_scene).collect::<Vec<_>>());
    let version_1 = concat!(env!("CARGO_MANIFEST_DIR"), "/models/v1/entiflow.model");
    sandbox.write("v1.model", std::fs::read(version_1).unwrap());
    for base in ["", "--model v1.model"] {
        sandbox.succeed(&format!("train new.jsonl --fine-tune {base} -o tuned.model"));
        let [new, old] = ["new-test.jsonl", "test.jsonl"].map(|gold| {
            [base, "--model tuned.model"].map(|model| {
                sandbox.json(&format!("eval {gold} --raw --pipeline coco {model}"))["grounding_f1"].as_f64().unwrap()
            })
        });
        assert!(new[0] < 60.0 && new[1] > 90.0 && old[1] > old[0] - 5.0, "{base}: {new:?} and {old:?}");
    }
}

#[test]
fn a_model_that_only_lends_its_words_is_said_to() {
    let sandbox = with_gold();
    sandbox.write("short.toml", "[training]\nepochs = 1\ntagger_epochs = 1");
    let train = "train train.jsonl --pipeline short.toml";
    assert!(!sandbox.succeed(&format!("{train} -o a.model")).stderr.contains("--fine-tune"));
    sandbox.fail(&format!("{train} --model a.model -o b.model"), 0, "only the word table of a.model is used");
    sandbox.fail(&format!("{train} --fine-tune --words words.tsv -o b.model"), 2, "cannot be used with");
}

#[test]
fn the_parser_and_support_are_trained_and_the_rest_of_the_model_stays() {
    let sandbox = Sandbox::new();
    let things = ["dog", "cat", "horse", "cow", "bird", "sheep"];
    let pairs = things.iter().flat_map(|a| things.iter().filter(move |b| a != *b).map(move |b| (a, b)));
    // The built-in parser would say `near`.
    let rows = pairs.map(|(a, b)| format!("A {a} near a {b}.,\"( {b} , have , {a} ) , ( {a} , is , unicorn )\"\n"));
    sandbox.write("graphs.csv", format!("caption,scene_graph\n{}", rows.collect::<String>()));
    sandbox.write_rows("scenes.jsonl", &crate::support::scenes(40));
    sandbox.fail(
        "train graphs.csv --support scenes.jsonl -o own.model",
        0,
        "30 of their 60 tuples are not in their words",
    );
    sandbox.succeed("train graphs.csv --fine-tune -o tuned.model");

    sandbox.write_rows("in.jsonl", &[crate::facts::scene("0", &["A cow near a dog."], &["dog"])]);
    let built_in = sandbox.annotate("in.jsonl").remove(0);
    let [own, tuned] =
        ["own", "tuned"].map(|name| sandbox.annotate(&format!("in.jsonl --model {name}.model")).remove(0));
    assert_eq!([&built_in, &own, &tuned].map(|row| &row["facts"][0]["predicate"]), ["near", "have", "have"]);
    assert_eq!((&own["entities"], &tuned["mentions"]), (&built_in["entities"], &built_in["mentions"]));
    let support = |row: &serde_json::Value, mention: usize| row["mentions"][mention]["support"].as_f64().unwrap();
    assert!(support(&own, 0) < support(&own, 1) && support(&own, 0) != support(&built_in, 0), "{own}");
}
