//! Each known trap, twice: our client or ResourceManager gives the right outcome, and a faulty AM is caught by name.

mod asking;
mod caught;
mod crew;
mod failures;
mod faulty;
mod negotiating;
mod sharing;
mod suite;
