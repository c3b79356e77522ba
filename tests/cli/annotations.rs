//! What the built-in model says of scenes.

use entiflow::{Annotation, Annotator, Error, Region, Scene, Span};

use crate::support::Sandbox;

pub fn scene(captions: &[&str], boxes: &[(&str, [f64; 4])]) -> Scene {
    Scene::new("1", captions.iter().copied(), boxes.iter().map(|&(category, bbox)| Region::new(bbox, Some(category))))
        .with_size(640, 480)
}

pub fn annotate(captions: &[&str], boxes: &[(&str, [f64; 4])]) -> Annotation {
    Annotator::new().unwrap().annotate(&scene(captions, boxes)).unwrap()
}

#[track_caller]
pub fn entity(annotation: &Annotation, phrase: &str) -> usize {
    let mention = annotation.mentions.iter().find(|mention| mention.phrase == phrase);
    mention
        .and_then(|mention| mention.entity_index)
        .unwrap_or_else(|| panic!("no entity for {phrase:?} in {annotation:#?}"))
}

#[track_caller]
pub fn boxes(annotation: &Annotation, phrase: &str) -> Vec<usize> {
    annotation.entities[entity(annotation, phrase)].links.iter().map(|link| link.region_index).collect()
}

pub const LEFT: [f64; 4] = [80.0, 70.0, 190.0, 390.0];
pub const RIGHT: [f64; 4] = [340.0, 90.0, 180.0, 370.0];

#[test]
fn two_women_get_a_box_each_and_both_together() {
    let pair = "Two women sit at a table.";
    let variants: [&[&str]; 3] = [
        &["A woman talks to an older woman.", pair],
        &[
            pair,
            "A woman and an older woman pose for a photo.",
            "Two ladies are smiling.",
            "A couple of women at a party.",
            "Some people in a kitchen.",
        ],
        &["A woman hands a gift to an older woman.", "A woman with her grandmother.", pair],
    ];
    for (captions, smaller) in
        variants.into_iter().flat_map(|captions| [(captions, RIGHT), (captions, [400.0, 150.0, 130.0, 260.0])])
    {
        let found = annotate(captions, &[("person", LEFT), ("person", smaller)]);
        let mut each = [boxes(&found, "A woman"), boxes(&found, "an older woman")];
        each.sort();
        assert_eq!((each, boxes(&found, "Two women")), ([vec![0], vec![1]], vec![0, 1]), "{captions:?}");
        let both = entity(&found, "Two women");
        let is_member = |phrase| {
            found.relations.iter().any(|relation| (relation.source, relation.target) == (entity(&found, phrase), both))
        };
        assert!(
            is_member("A woman") && is_member("an older woman") && found.entities[both].cardinality == 2,
            "{captions:?}"
        );
    }
}

#[test]
fn words_reach_the_categories_that_they_can_mean() {
    let captions = ["A notebook lies open on a desk.", "A computer on a desk."];
    assert_eq!(boxes(&annotate(&captions, &[("laptop", LEFT)]), "A notebook"), [0]);
    assert_eq!(boxes(&annotate(&["A notebook lies open on a desk."], &[("book", LEFT)]), "A notebook"), [0]);
    let fruit = [("banana", LEFT), ("apple", RIGHT)];
    assert_eq!(boxes(&annotate(&["Some fruit on a table."], &fruit), "Some fruit"), [0, 1]);
    assert_eq!(
        boxes(
            &annotate(&["A kitchen with white appliances."], &[("oven", LEFT), ("refrigerator", RIGHT)]),
            "white appliances"
        ),
        [0, 1]
    );
    assert_eq!(
        boxes(&annotate(&["A girafe next to a zebra."], &[("zebra", LEFT), ("giraffe", RIGHT)]), "A girafe"),
        [1]
    );
    assert_eq!(boxes(&annotate(&["A dog sniffs a hot dog."], &[("hot dog", LEFT), ("dog", RIGHT)]), "a hot dog"), [0]);
    assert_eq!(
        annotate(&["A teddy."], &[(" Teddy_Bear.", LEFT)]).entities[0].links,
        annotate(&["A teddy."], &[("teddy bear", LEFT)]).entities[0].links
    );
    assert_eq!(boxes(&annotate(&["A kangaroo beside a fence."], &[("kangaroo", LEFT)]), "A kangaroo"), [0]);
}

#[test]
fn mentions_follow_the_convention() {
    let found = annotate(&["A group of people watch a man who feeds his horses."], &[]);
    let described: Vec<_> = found.mentions.iter().map(|m| (&*m.phrase, &*m.head, &*m.lemma, m.pronoun)).collect();
    let expected = [
        ("A group of people", "people", "people", false),
        ("a man", "man", "man", false),
        ("who", "who", "who", true),
        ("his horses", "horses", "horse", false),
    ];
    assert_eq!(described, expected);
    assert_eq!(entity(&found, "who"), entity(&found, "a man"));
}

#[test]
fn typing_habits_change_no_decision() {
    let decisions = |caption: &str| {
        let found = annotate(&[caption, "A cat with a dog."], &[("cat", LEFT), ("dog", RIGHT)]);
        for mention in found.mentions.iter().filter(|mention| mention.caption_index == 0) {
            assert_eq!(
                caption.chars().take(mention.char_end).skip(mention.char_start).collect::<String>(),
                mention.phrase
            );
        }
        (
            found.mentions.into_iter().map(|mention| (mention.lemma, mention.entity_index)).collect::<Vec<_>>(),
            found.entities,
        )
    };
    let clean = decisions("A cat, a dog and a man's bag in a cafe.");
    for typed in [
        "A CAT, A DOG AND A MAN'S BAG IN A CAFE.",
        " a cat,a dog\nand  a man’s bag in a café\n",
        "🐈 A cat, a dog 👨‍👩‍👧 and a man's\u{a0}bag in a cafe\u{301}!!",
    ] {
        assert_eq!(decisions(typed), clean, "{typed:?}");
    }
}

#[test]
fn an_unusable_box_keeps_its_place_and_gets_no_link() {
    let unusable = [[9.0, 9.0, 300.0, 0.0], [700.0, 9.0, 50.0, 50.0], [f64::NAN; 4], [9.0, 9.0, -5.0, 80.0]];
    let regions: Vec<_> =
        unusable.into_iter().chain([[300.0, 100.0, 400.0, 300.0]]).map(|bbox| ("dog", bbox)).collect();
    assert_eq!(boxes(&annotate(&["Several dogs play."], &regions), "Several dogs"), [4]);
}

#[test]
fn given_mentions_are_kept_or_refused() {
    let annotator = Annotator::new().unwrap();
    let mut given = scene(&["A big dog naps."], &[("dog", LEFT)]);
    let span = |char_start, char_end| Span { caption_index: 0, char_start, char_end };
    given.mentions = Some(vec![span(6, 9), span(0, 1)]);
    let phrases: Vec<_> =
        annotator.annotate(&given).unwrap().mentions.into_iter().map(|mention| mention.phrase).collect();
    assert_eq!(phrases, ["dog", "A"]);
    for spans in [vec![span(6, 99)], vec![span(3, 3)], vec![span(0, 9), span(6, 9)]] {
        given.mentions = Some(spans);
        assert!(matches!(annotator.annotate(&given), Err(Error::Scene(_))));
    }
}

#[test]
fn a_very_hard_scene_gets_a_consistent_answer() {
    let people = ["a man", "two men", "a woman", "three people", "some kids", "a boy", "a crowd", "a person"];
    let mut random = fastrand::Rng::with_seed(1);
    let captions: Vec<String> =
        (0..60).map(|_| [0; 4].map(|_| random.choice(people).unwrap()).join(" near ")).collect();
    let regions = (0..512)
        .map(|_| Region::new([500.0, 300.0, 140.0, 180.0].map(|most| 1.0 + most * random.f64()), Some("person")));
    let found = Annotator::new().unwrap().annotate(&Scene::new("crowd", captions, regions)).unwrap();
    assert_eq!(found.mentions.len(), 240);
    for relation in &found.relations {
        let [part, whole] = [relation.source, relation.target].map(|entity| &found.entities[entity].links);
        assert!(part.iter().all(|link| whole.iter().any(|other| other.region_index == link.region_index)));
    }
}

#[test]
fn show_prints_a_scene_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("in.jsonl", r#"{"image_id":7,"captions":["A dog runs\u0007.","A puppy."],"regions":[{"bbox":[9,9,200,200],"category":"dog"}]}"#);
    sandbox.succeed("annotate in.jsonl -o out");
    let shown = sandbox.succeed("show out 7").stdout;
    assert!(
        shown.contains("[A dog]0 runs .\n") && shown.contains("[A puppy]0") && shown.contains("box 0 (dog"),
        "{shown}"
    );
    sandbox.fail("show out 8", 1, "no row has the image_id 8");
}
