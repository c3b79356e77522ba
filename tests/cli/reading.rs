//! Captions unlike COCO's: paragraphs, Markdown, words of place, absent things and other vocabularies.

use entiflow::{Annotation, LexicalType, RelationKind, Solved};

use crate::annotations::{LEFT, RIGHT, annotate, boxes, entity};

const NO_BOX: [usize; 0] = [];

fn phrases(found: &Annotation) -> Vec<&str> {
    found.mentions.iter().map(|mention| &*mention.phrase).collect()
}

fn labels(caption: &str) -> Vec<String> {
    annotate(&[caption], &[]).entities.into_iter().map(|entity| entity.label).collect()
}

fn is_related(found: &Annotation, kind: RelationKind, source: &str, target: &str) -> bool {
    let wanted = (kind, entity(found, source), entity(found, target));
    found.relations.iter().any(|relation| (relation.kind, relation.source, relation.target) == wanted)
}

#[test]
fn later_sentences_refer_back() {
    let found = annotate(&["A cat sits on a sofa. The cat is black. It is asleep."], &[("cat", LEFT)]);
    assert_eq!(["The cat", "It"].map(|phrase| entity(&found, phrase)), [entity(&found, "A cat"); 2]);
    assert_eq!(boxes(&found, "It"), [0]);

    let caption = "A man sits on a bench. A boy runs past. He is chasing a ball. The man watches him.";
    let found = annotate(&[caption], &[("person", LEFT), ("person", RIGHT)]);
    let [man, boy] = ["A man", "A boy"].map(|phrase| entity(&found, phrase));
    assert_ne!(man, boy);
    assert_eq!(["He", "The man", "him"].map(|phrase| entity(&found, phrase)), [boy, man, boy]);
}

#[test]
fn one_and_another_are_members_of_their_set() {
    let caption = "Two sofas stand here, one by the wall and another by the door.";
    let found = annotate(&[caption], &[("couch", LEFT), ("couch", RIGHT)]);
    let mut each = ["one", "another"].map(|phrase| boxes(&found, phrase));
    each.sort();
    assert_eq!(each, [[0], [1]]);
    for member in ["one", "another"] {
        assert!(is_related(&found, RelationKind::Subset, member, "Two sofas"), "{member}");
        assert_eq!(found.entities[entity(&found, member)].lexical_type, LexicalType::Other);
    }
}

#[test]
fn no_mention_crosses_a_sentence_or_a_line() {
    for joint in [". ", ".", "! ", ".\n", "\n\n", "\r\n", "\n- ", "。", ".) "] {
        let found = annotate(&[&format!("A girl has a cake in front of her{joint}The table is set")], &[]);
        assert_eq!(phrases(&found), ["A girl", "a cake", "her", "The table"], "{joint:?}");
    }
    assert_eq!(phrases(&annotate(&["A St. Bernard sits by a 2.5 ft. fence."], &[])).len(), 2);
}

#[test]
fn a_wrapped_line_goes_on() {
    let wrapped = "A man in a long coat walks along the quiet road and holds a red\numbrella. He smiles.";
    let found = annotate(&[wrapped], &[("person", LEFT), ("umbrella", RIGHT)]);
    assert_eq!((boxes(&found, "umbrella"), boxes(&found, "He")), (vec![1], vec![0]));
    assert!(!phrases(&found).contains(&"a red"));
}

#[test]
fn markdown_stays_out_of_spans() {
    let caption =
        "## The scene\n\n**Foreground:** a red car\n1. **A dog** sleeps by a *wooden* bench.\n| `a cat` | two birds |";
    let found = annotate(&[caption], &[("car", LEFT), ("dog", RIGHT)]);
    assert_eq!(phrases(&found), ["a red car", "A dog", "bench", "a cat", "two birds"]);
    assert_eq!([boxes(&found, "a red car"), boxes(&found, "A dog")], [[0], [1]]);
    for mention in &found.mentions {
        assert_eq!(caption[mention.char_start..mention.char_end], mention.phrase);
    }
}

#[test]
fn any_text_gives_spans_that_are_its_own() {
    let pieces = [
        "a dog", "the", "é", "**", "_", "`", "\n", "\r\n", ". ", "# ", "1. ", "[", "](x)", "|", ":", " ", "left of",
        "🐈",
    ];
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        let caption: String = (0..random.usize(..24)).map(|_| random.choice(pieces).unwrap()).collect();
        for mention in annotate(&[&caption], &[("dog", LEFT)]).mentions {
            let own: String = caption.chars().take(mention.char_end).skip(mention.char_start).collect();
            assert!(own == mention.phrase && !own.contains(['*', '\n', '|', '[']), "{own:?} of {caption:?}");
        }
    }
}

#[test]
fn a_description_of_ten_thousand_characters_keeps_its_chains() {
    let things = ["lamp", "rug", "painting", "shelf", "mirror", "basket", "candle", "pillow", "curtain", "drawer"];
    let filler = (0..150)
        .map(|at| format!("A {} stands close to the pale wall, looking quite old and very worn. ", things[at % 10]));
    let caption = format!("A cat sleeps. {}The cat is black.", filler.collect::<String>());
    assert!(caption.len() > 10_000);
    let found = annotate(&[&caption], &[("cat", LEFT)]);
    assert_eq!((found.mentions.len(), found.solved), (302, Solved::Optimal));
    assert_eq!((entity(&found, "The cat"), boxes(&found, "The cat")), (entity(&found, "A cat"), vec![0]));
}

#[test]
fn words_of_place_and_size_choose_the_box() {
    // Not in order, and with the largest at no end.
    let row = [
        [330.0, 150.0, 130.0, 200.0],
        [20.0, 170.0, 110.0, 170.0],
        [500.0, 170.0, 110.0, 170.0],
        [170.0, 170.0, 110.0, 170.0],
    ];
    let zebras = row.map(|bbox| ("zebra", bbox));
    let first_box = |caption: &str, regions: &[(&str, [f64; 4])]| {
        let found = annotate(&[caption], regions);
        found
            .entities
            .iter()
            .map(|entity| &entity.links)
            .find(|links| !links.is_empty())
            .map(|links| links.iter().map(|link| link.region_index).collect::<Vec<_>>())
    };
    let cases = [
        ("the zebra on the left", 1),
        ("A zebra grazes on the right side of the image.", 2),
        ("On the left, a zebra grazes.", 1),
        ("rightmost zebra", 2),
        ("far left", 1),
        ("second from the right", 0),
        ("the second zebra from the left", 3),
    ];
    for (caption, expected) in cases {
        assert_eq!(first_box(caption, &zebras), Some(vec![expected]), "{caption}");
    }
    assert_eq!(first_box("the zebra in the middle", &zebras[..3]), Some(vec![0]));

    let dogs = [
        ("dog", [40.0, 150.0, 250.0, 300.0]),
        ("dog", [400.0, 120.0, 130.0, 150.0]),
        ("bench", [530.0, 130.0, 100.0, 140.0]),
    ];
    for (caption, expected) in
        [("the bigger dog", 0), ("the smaller dog", 1), ("the dog in front", 0), ("the dog next to the bench", 1)]
    {
        assert_eq!(first_box(caption, &dogs), Some(vec![expected]), "{caption}");
    }
}

#[test]
fn what_is_not_there_gets_no_box() {
    for caption in ["A dog sits on a sofa.", "A dog sleeps on the floor.", "A dog"] {
        assert_eq!(boxes(&annotate(&[caption], &[("cat", LEFT)]), "A dog"), NO_BOX, "{caption}");
    }
    assert_eq!(boxes(&annotate(&["An airplane on a street."], &[("bus", LEFT)]), "An airplane"), NO_BOX);
    let found = annotate(&["An empty street with no cars or people."], &[("person", LEFT)]);
    let visual: Vec<_> = found.mentions.iter().filter(|mention| mention.entity_index.is_some()).collect();
    assert_eq!((visual.len(), boxes(&found, "An empty street")), (1, vec![]));
}

#[test]
fn any_vocabulary_names_the_boxes() {
    let found = annotate(&["A man pushes a pram."], &[("baby_buggy", LEFT)]);
    assert_eq!([boxes(&found, "A man"), boxes(&found, "a pram")], [vec![], vec![0]]);
    let cases = [
        ("a car", "car_(automobile)", "bus_(vehicle)"),
        ("a tv", "television_set", "sofa"),
        ("a television", "Monitor/TV", "Cabinet/shelf"),
        ("a shelf", "Cabinet/shelf", "Monitor/TV"),
        ("a lamp", "Lamp", "Pillow"),
        ("a baseball bat", "baseball_bat", "bat_(animal)"),
        ("a dog", "dog", "hot dog"),
        ("a hot dog", "hot dog", "dog"),
    ];
    for (phrase, own, other) in cases {
        let found = annotate(&[&format!("There is {phrase} here.")], &[(other, LEFT), (own, RIGHT)]);
        assert_eq!(boxes(&found, phrase), [1], "{phrase}");
    }
}

#[test]
fn labels_are_whole_compounds_in_the_captions_own_words() {
    assert_eq!(
        labels("A man eats a hot dog. A teddy bear. A fire place."),
        ["man", "hot dog", "teddy bear", "fire place"]
    );
    assert_eq!(labels("A young man feeds two hot dogs to a brown dog."), ["man", "hot dog", "dog"]);
    assert_eq!(labels("A girafe."), ["girafe"]);
    let found = annotate(&["A vape. Irises in a field."], &[("vase", LEFT)]);
    assert_eq!(found.entities.iter().map(|entity| &*entity.label).collect::<Vec<_>>(), ["vape", "iris", "field"]);
    assert_eq!(boxes(&found, "A vape"), NO_BOX);
}

#[test]
fn a_word_of_two_senses_goes_by_its_caption() {
    let found = annotate(&["A desk with a laptop and speakers."], &[("laptop", LEFT)]);
    assert_eq!(found.entities[entity(&found, "speakers")].lexical_type, LexicalType::Other);
    let found = annotate(&["An elephant lifts its trunk."], &[("elephant", LEFT)]);
    assert!(is_related(&found, RelationKind::PartOf, "its trunk", "An elephant"));
}
