//! How likely the picture is to have what a mention names.

use super::backend::{Backend, Bags, Combination, Finish, LEARNED_WORDS, Parameters, Training, learned_row};
use crate::features::{Claims, SUPPORT_FEATURES};
use crate::text::Lexicon;

const WIDTH: usize = 32;

pub(crate) struct SupportNetwork<B: Backend> {
    pretrained: B::WordVectors,
    learned: B::Matrix,
    noun: B::Dense,
    /// From the other captions' nouns and the boxes' categories, to what would be at home among them.
    setting: B::Dense,
    hidden: B::Dense,
    deeper: B::Dense,
    output: B::Dense,
}

impl<B: Backend> SupportNetwork<B> {
    pub fn new(source: &impl Parameters<B>, lexicon: &Lexicon) -> Result<Self, String> {
        let words = lexicon.vectors.columns();
        Ok(Self {
            pretrained: source.word_vectors(lexicon),
            learned: source.table("support.learned", LEARNED_WORDS, WIDTH, 0.02)?,
            noun: source.dense("support.noun", &[words], WIDTH)?,
            setting: source.dense("support.setting", &[2 * words], WIDTH)?,
            hidden: source.dense("support.hidden", &[SUPPORT_FEATURES, WIDTH, WIDTH], WIDTH)?,
            deeper: source.dense("support.deeper", &[WIDTH], WIDTH)?,
            output: source.dense("support.output", &[WIDTH], 1)?,
        })
    }

    /// A logit for each claim of each scene.
    pub fn forward(
        &self,
        backend: &B,
        scenes: &[&Claims],
        lexicon: &Lexicon,
        mut noise: Training<B::Matrix>,
    ) -> B::Matrix {
        let count = scenes.iter().map(|scene| scene.claims.len()).sum();
        let mut settings = Bags::with_capacity(2 * scenes[0].captions, 8);
        let mut setting_of = Vec::with_capacity(count);
        let mut words = Vec::with_capacity(count);
        let mut learned = Vec::with_capacity(count);
        let mut features = Vec::with_capacity(count);
        for scene in scenes {
            let first_setting = settings.ends.len() / 2;
            for caption in 0..scene.captions {
                let others = scene.nouns.iter().filter(|(_, captions)| captions.count_beside(caption) > 0);
                settings.push_blend(others.map(|(noun, _)| noun.index()));
                settings.push_blend(scene.categories.iter().map(|category| category.index()));
            }
            for claim in &scene.claims {
                setting_of.push((first_setting + claim.caption) as u32);
                words.push(claim.noun.0);
                learned.push(learned_row(claim.noun, lexicon, noise.as_deref_mut()) as u32);
                features.push(claim.features);
            }
        }
        let vectors = backend.word_sums(&self.pretrained, &Bags::of_each(&words), 1);
        let learned = backend.gather(&self.learned, &learned, 1);
        let nouns = backend.dense(&self.noun, Some(learned), &[&vectors], Finish::Linear);
        let nouns = noise.map(|noise| noise.dropout(&nouns)).unwrap_or(nouns);
        let settings = backend.linear(&self.setting, &backend.word_sums(&self.pretrained, &settings, 2));
        let each: Vec<u32> = (0..count as u32).collect();
        let fit = backend.combine(Combination::Product, [(&nouns, &each), (&settings, &setting_of)]);
        let hidden = backend.dense(&self.hidden, None, &[&backend.stack(&[&features]), &nouns, &fit], Finish::Relu);
        backend.linear(&self.output, &backend.residual(&self.deeper, &[&hidden]))
    }
}
