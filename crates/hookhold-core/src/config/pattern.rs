//! Event types with wildcards.

/// An event type in which `*` stands for any text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TypePattern(pub String);

impl TypePattern {
    /// Whether `event_type` fits. Letter case counts, as it does for providers.
    pub fn matches(&self, event_type: &str) -> bool {
        let Some((start, end)) = self.ends() else { return self.0 == event_type };
        let between = event_type.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
        let mut pieces = self.0[start.len()..self.0.len() - end.len()].split('*');
        between
            .and_then(|between| {
                pieces.try_fold(between, |rest, piece| Some(rest.split_once(piece)?.1))
            })
            .is_some()
    }

    /// Whether some type fits both.
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self.ends(), other.ends()) {
            (None, _) => other.matches(&self.0),
            (_, None) => self.matches(&other.0),
            // Each one's stars can take in all that the other needs between its ends.
            (Some((start, end)), Some((other_start, other_end))) => {
                (start.starts_with(other_start) || other_start.starts_with(start))
                    && (end.ends_with(other_end) || other_end.ends_with(end))
            }
        }
    }

    /// What stands before the first `*` and after the last, if there is one.
    fn ends(&self) -> Option<(&str, &str)> {
        Some((self.0.split_once('*')?.0, self.0.rsplit_once('*')?.1))
    }
}
