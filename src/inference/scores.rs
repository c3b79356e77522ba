use crate::grid::Grid;
use crate::scene::LexicalType;

/// 0 to 10 boxes, and 11 or more.
pub(crate) const CARDINALITIES: usize = 12;

/// A scorer's probabilities for one image.
#[derive(Debug, Clone)]
pub(crate) struct Scores {
    /// By ordered pair of mentions, then by [`Label`].
    pub relation: Grid<[f32; 4]>,
    /// By mention and usable region.
    pub affinity: Grid<f32>,
    pub cardinality: Vec<[f32; CARDINALITIES]>,
    pub visual: Vec<f32>,
    pub types: Vec<[f32; LexicalType::COUNT]>,
}

impl Scores {
    /// For a pair that was not compared. It is in favour of no label.
    pub const UNSCORED: [f32; 4] = [0.0; 4];

    pub fn mentions(&self) -> usize {
        self.affinity.rows()
    }

    pub fn regions(&self) -> usize {
        self.affinity.columns()
    }

    /// The probability of exactly this many boxes. That of 11 or more is split evenly, as in the thesis.
    pub fn count_probability(&self, mention: usize, count: usize) -> f64 {
        let last = CARDINALITIES - 1;
        let shares = if count < last { 1 } else { self.regions() + 1 - last };
        f64::from(self.cardinality[mention][count.min(last)]) / shares as f64
    }

    /// Takes this share of the way to another scorer's probabilities for the same image.
    pub fn move_towards(&mut self, other: &Self, share: f32) {
        let parts = [
            (self.relation.cells_mut().as_flattened_mut(), other.relation.cells().as_flattened()),
            (self.affinity.cells_mut(), other.affinity.cells()),
            (self.cardinality.as_flattened_mut(), other.cardinality.as_flattened()),
            (&mut self.visual[..], &other.visual[..]),
            (self.types.as_flattened_mut(), other.types.as_flattened()),
        ];
        for (own, other) in parts.into_iter().flat_map(|(own, other)| own.iter_mut().zip(other)) {
            *own += share * (other - *own);
        }
    }

    /// Whether every score is a number, and small enough that the searches' sums of them stay finite.
    pub fn is_finite(&self) -> bool {
        const LARGEST: f32 = 1e30;
        let relation = self.relation.cells().as_flattened();
        let cardinality = self.cardinality.as_flattened();
        // Unlike `all`, a fold does not stop early, and so it compiles to vector instructions.
        let is_finite = |part: &[f32]| part.iter().fold(true, |finite, score| finite & (score.abs() < LARGEST));
        [relation, self.affinity.cells(), cardinality, &self.visual].into_iter().all(is_finite)
    }
}
