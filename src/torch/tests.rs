//! Holds the native back end to libtorch, on seeded random scenes and weights.

use std::sync::Arc;

use fastrand::Rng;
use pulp::Arch;
use tch::nn::VarStore;

use super::backend::{Torch, load_weights, save_weights};
use super::scorers::{self, Ensemble};
use super::tensors::to_vec;
use crate::engine::{Engine, Solution};
use crate::features::{Boxed, CategoryList, Claims, Features};
use crate::inference::Scores;
use crate::model::parser::{Parser, Prepositions};
use crate::model::tagger::Tagger;
use crate::model::{
    Architecture, Device, Instructions, Model, NativeParser, NativeScorer, NativeSupport, NativeTagger, NativeWeights,
    Scorer, Scoring, SupportNetwork, Weights,
};
use crate::scene::{Mention, Region, Scene};
use crate::text::{Convention, Document, Graph, Tokens};

const THINGS: [&str; 9] = [
    "a man",
    "two dogs",
    "his red hat",
    "a slice of pizza",
    "it",
    "some zorbs near a gibbon",
    "the old bus",
    "women",
    "a hot dog",
];
const JOINTS: [&str; 5] = [" chases ", " next to ", " and ", ", holding ", " who is with "];
const CATEGORIES: [Option<&str>; 5] = [Some("person"), Some("dog"), Some("hot dog"), Some("bus"), None];

/// Some have no captions, and some no boxes.
fn scene(random: &mut Rng) -> Scene {
    let caption = |random: &mut Rng| {
        let first = THINGS[random.usize(..THINGS.len())].to_owned();
        (0..random.usize(..4))
            .fold(first, |text, _| text + JOINTS[random.usize(..JOINTS.len())] + THINGS[random.usize(..THINGS.len())])
    };
    let captions: Vec<String> = (0..random.usize(..6)).map(|_| caption(random)).collect();
    let regions = (0..random.usize(..8)).map(|_| {
        Region::new(std::array::from_fn(|_| 10.0 + 200.0 * random.f64()), CATEGORIES[random.usize(..CATEGORIES.len())])
    });
    Scene::new("", captions, regions).with_size(500, 400)
}

/// No width is a whole number of vectors, and no bias is 0.
fn odd_model(built_in: &Model) -> Model {
    let architecture = Architecture {
        mention_width: 43,
        pair_width: 35,
        link_width: 9,
        rounds: 3,
        members: 2,
        tagger_width: 21,
        tagger_dilations: vec![1, 3, 2],
        ..Architecture::default()
    };
    let store = VarStore::new(tch::Device::Cpu);
    Tagger::<Torch>::new(&store, &architecture, &built_in.lexicon).unwrap();
    for member in architecture.all_members() {
        scorers::build(&store, member, &architecture, Scoring::FULL, &built_in.lexicon);
    }
    let mut variables: Vec<_> = store.variables().into_iter().collect();
    variables.sort_by(|a, b| a.0.cmp(&b.0));
    let mut random = Rng::with_seed(2);
    for (_, mut variable) in variables {
        let values: Vec<f32> = (0..variable.numel()).map(|_| 0.3 * (random.f32() - 0.5)).collect();
        tch::no_grad(|| variable.copy_(&tch::Tensor::from_slice(&values).view_as(&variable)));
    }
    let mut weights = Weights::default();
    save_weights(&store, &mut weights).unwrap();
    Model::new(architecture, built_in.lexicon.clone(), built_in.counts.clone(), weights)
}

/// Every set of instructions that this processor has.
fn instruction_sets() -> Vec<Instructions> {
    let mut sets = vec![Arch::Scalar, Arch::new()];
    #[cfg(target_arch = "x86_64")]
    sets.extend(pulp::x86::V3::try_new().map(Arch::V3));
    sets.into_iter().map(Instructions::of).collect()
}

fn numbers(scores: &Scores) -> Vec<f32> {
    let Scores { relation, affinity, cardinality, visual, types } = scores;
    [relation.cells().as_flattened(), affinity.cells(), cardinality.as_flattened(), visual, types.as_flattened()]
        .concat()
}

#[test]
fn both_back_ends_find_the_same_mentions_and_scores() {
    let built_in = Model::built_in().unwrap();
    let mut random = Rng::with_seed(1);
    let scenes: Vec<Scene> = (0..40).map(|_| scene(&mut random)).collect();
    for model in [Arc::new(odd_model(&built_in)), built_in] {
        let Model { architecture, lexicon, .. } = &*model;
        let tokens: Vec<Tokens> = scenes.iter().map(|scene| Tokens::of(scene, lexicon)).collect();
        let tokens: Vec<&Tokens> = tokens.iter().collect();
        let store = VarStore::new(tch::Device::Cpu);
        let tagger = Tagger::new(&store, architecture, lexicon).unwrap();
        load_weights(&model, &store).unwrap();
        let spans = tagger.chunk(&Torch(store.device()), &tokens, Convention::Coco, lexicon);
        assert!(spans.iter().flatten().count() > 100, "too few mentions to compare");

        let featurize = |((scene, &tokens), spans): ((&Scene, &&Tokens), &Vec<_>)| {
            Features::new(
                scene,
                0.0,
                Document::parse(tokens.clone(), spans, lexicon),
                Convention::Coco,
                model.knowledge(),
            )
        };
        let features: Vec<Features> = scenes.iter().zip(&tokens).zip(&spans).map(featurize).collect();
        let ensemble = Ensemble::load(model.clone(), Convention::Coco, Scoring::FULL, Device::Cpu).unwrap();
        let expected = ensemble.score(&features.iter().collect::<Vec<_>>());

        for instructions in instruction_sets() {
            let weights = NativeWeights { weights: &model.weights, instructions };
            let tagger = NativeTagger::new(&weights, &model).unwrap();
            assert_eq!(tagger.chunk(&tokens, Convention::Coco, lexicon, &mut 0), spans, "{instructions:?}");
            let scorer = NativeScorer::new(&weights, model.clone(), Convention::Coco, Scoring::FULL).unwrap();
            for ((_, found), expected) in scorer.score(features.clone(), &mut 0).unwrap().iter().zip(&expected) {
                assert_eq!(numbers(found).len(), numbers(expected).len());
                for (found, expected) in numbers(found).into_iter().zip(numbers(expected)) {
                    assert!((found - expected).abs() < 1e-4, "{instructions:?}: {found} is not {expected}");
                }
            }
        }
    }
}

#[test]
fn both_back_ends_read_the_same_graphs_and_support() {
    let model = Model::built_in().unwrap();
    let lexicon = &model.lexicon;
    let header = model.parser.as_ref().unwrap();
    let store = VarStore::new(tch::Device::Cpu);
    let torch = Torch(store.device());
    let parser = Parser::new(&store, &header.shape, lexicon).unwrap();
    let support = SupportNetwork::new(&store, lexicon).unwrap();
    load_weights(&model, &store).unwrap();
    let prepositions = Prepositions::new(&header.prepositions, lexicon);
    let list = CategoryList::new(None, lexicon);
    let natives = instruction_sets().into_iter().map(|instructions| {
        let weights = NativeWeights { weights: &model.weights, instructions };
        (NativeParser::new(&weights, header, lexicon).unwrap(), NativeSupport::new(&weights, lexicon).unwrap())
    });
    let natives: Vec<_> = natives.collect();
    let numbers_of = |graph: Graph| {
        let traits = graph.traits.iter().flat_map(|own| [own.word as f32, own.noun as f32, own.confidence]);
        let edges = graph.edges.iter().flat_map(|own| {
            [
                own.subject as f32,
                own.object as f32,
                f32::from(own.verb as u8),
                own.preposition.len() as f32,
                own.confidence,
            ]
        });
        graph.roles.iter().map(|&role| f32::from(role as u8)).chain(traits).chain(edges).collect::<Vec<_>>()
    };

    let mut random = Rng::with_seed(3);
    let scenes = (0..40).map(|_| scene(&mut random)).filter(|scene| !scene.captions.is_empty());
    let mut edges = 0;
    for (scene, Solution { annotation, .. }) in
        Engine::new().unwrap().run(scenes.map(Ok)).unwrap().into_iter().flatten()
    {
        let document = Document::with_mentions(&scene, annotation.mentions.iter().map(Mention::span), lexicon);
        let boxed = Boxed::new(&scene, 0.0, &list, lexicon);
        let expected = boxed.expected_by_each(&document, &annotation, lexicon);
        let claims = Claims::new(&document, &annotation, &boxed, &expected, lexicon);
        let graph = parser.parse(&torch, &document, header, &prepositions, lexicon);
        edges += graph.edges.len();
        let supports = to_vec(&support.forward(&torch, &[&claims], lexicon, None).sigmoid());
        let expected = [numbers_of(graph), supports].concat();
        for (parser, support) in &natives {
            let found =
                [numbers_of(parser.parse(&document, lexicon)), support.judge(&claims, lexicon).collect()].concat();
            assert_eq!(found.len(), expected.len());
            assert!(found.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 2e-3), "{found:?} is not {expected:?}");
        }
    }
    assert!(edges > 50, "too few edges to compare");
}
