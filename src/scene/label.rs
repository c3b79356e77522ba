/// What one mention is to another. The low bit says that the first lies within the second, and the
/// high bit the reverse.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Label {
    Null,
    Subset,
    Superset,
    Coreference,
}

impl Label {
    pub const ALL: [Self; 4] = [Self::Null, Self::Subset, Self::Superset, Self::Coreference];

    pub fn of(first_within_second: bool, second_within_first: bool) -> Self {
        Self::ALL[usize::from(first_within_second) + 2 * usize::from(second_within_first)]
    }

    pub fn is_within(self) -> bool {
        matches!(self, Self::Subset | Self::Coreference)
    }

    pub fn reversed(self) -> Self {
        Self::reverse_scores(Self::ALL)[self as usize]
    }

    /// One pair's scores as the pair in the other order has them.
    pub fn reverse_scores<T>([null, subset, superset, coreference]: [T; 4]) -> [T; 4] {
        [null, superset, subset, coreference]
    }
}
