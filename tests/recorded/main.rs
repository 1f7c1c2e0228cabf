//! Scripts: the answers recorded from Hadoop, and what is refused.

mod hadoop;
mod input;
mod settings;
