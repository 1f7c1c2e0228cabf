//! The parsers that take text.

use std::{
    fmt::{Debug, Display},
    str::FromStr,
};

use worsted::{
    apps::launcher::Outcome,
    formats::{self, Properties, script::Player},
    fuzz::Script,
    records::*,
    sim::Run,
};

/// The value, if there is one. An error is printed, since that can go wrong too.
pub fn accepted<T>(result: Result<T, impl Display>) -> Option<T> {
    result.map_err(|error| assert_ne!(error.to_string(), "")).ok()
}

/// The bytes as text, unless they hold a setting that would have some other file of this machine read.
pub fn self_contained(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.contains("-file") && !text.contains(".file"))
}

/// What is read must come through being printed and read again.
fn round_trip<T: FromStr<Err: Display + Debug + PartialEq> + Display + Debug + PartialEq>(text: &str) {
    if let Some(value) = accepted(text.parse::<T>()) {
        assert_eq!(value.to_string().parse(), Ok(value));
    }
}

/// Everything that fits on one line.
pub fn values(bytes: &[u8]) {
    let text = &String::from_utf8_lossy(bytes);
    round_trip::<ApplicationId>(text);
    round_trip::<AttemptId>(text);
    round_trip::<ContainerId>(text);
    round_trip::<ReservationId>(text);
    round_trip::<NodeId>(text);
    round_trip::<Unit>(text);
    round_trip::<Resource>(text);
    round_trip::<Constraint>(text);
    accepted(text.parse::<PlacementSpec>());
    let _ = (Run::of_command(text), Outcome::from_diagnostics(text).map(|outcome| outcome.to_string()));
}

/// Reads XML as properties, with their variables, and as the Fair scheduler's allocations.
pub fn xml(bytes: &[u8]) {
    let (text, mut properties) = (&String::from_utf8_lossy(bytes), Properties::new());
    accepted(properties.load_text("site.xml", text));
    for key in properties.keys("") {
        accepted(properties.get(key));
    }
    let types = ResourceTypes::default().with("gpu", Unit::One).unwrap();
    if let Some((config, _)) = accepted(formats::fair::read(&Properties::new(), text, "fair.xml", &types)) {
        formats::SchedulerConfig::Fair(config.into()).policy().unwrap();
    }
}

pub fn framework(bytes: &[u8]) {
    accepted(formats::framework::read(bytes));
}

/// Plays a script of calls. The books must balance after every step, even one that is refused.
pub fn calls(bytes: &[u8]) {
    let mut player = Player::new();
    for step in self_contained(bytes).unwrap_or_default().lines() {
        accepted(player.step(step).map(|seen| seen.to_string()));
        player.rm().inspect(|rm| rm.audit().unwrap());
    }
}

pub fn fuzz_script(bytes: &[u8]) {
    round_trip::<Script>(&String::from_utf8_lossy(bytes));
}
