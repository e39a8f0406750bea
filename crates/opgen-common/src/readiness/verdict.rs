//! The answer to whether an object is ready.

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Ready,
    /// No controller has written its status, so perhaps none is running.
    NeverReported,
    /// It is on its way, for this reason.
    Pending(String),
    /// It will not get there without help, for this reason.
    Failed(String),
}

impl Verdict {
    /// Why the object is not ready, or `None` if it is.
    pub fn why_not_ready(self) -> Option<String> {
        match self {
            Self::Ready => None,
            Self::NeverReported => Some("it has never reported a status".to_owned()),
            Self::Pending(why) | Self::Failed(why) => Some(why),
        }
    }
}
