//! What each provider signs, how it names its events and what it wants to hear back.

#[derive(Clone, Debug)]
pub struct Provider;
