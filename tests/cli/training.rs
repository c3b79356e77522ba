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
