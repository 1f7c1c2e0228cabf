//! Takes an ApplicationMaster with a common bug through the trap suite, and then the same one with the bug fixed.
//!
//! Run it with `cargo run --example test_my_am --features sim`.

use worsted::{
    am::{ApplicationMaster, Context, Ended},
    records::{Container, FinalStatus, Launch, Resource, secs},
    sim::{Report, Run, Suite},
};

const FRAMES: u32 = 4;

/// Renders each frame in a container of its own, and gives up at the third failure.
struct Render {
    is_fixed: bool,
    done: u32,
    failures: u32,
}

impl ApplicationMaster for Render {
    type Task = u32;
    type Message = ();
    type Notice = ();

    fn on_start(&mut self, cx: &mut Context<Self>) {
        for frame in 0..FRAMES {
            cx.request(frame, Resource::new(2048, 1));
        }
    }

    fn on_granted(&mut self, cx: &mut Context<Self>, frame: u32, container: &Container) {
        cx.start(container.id, Launch::command(format!("./render {frame}")));
    }

    fn on_ended(&mut self, cx: &mut Context<Self>, frame: u32, end: Ended) {
        if end.is_success() {
            self.done += 1;
        } else {
            // The bug: not every end without success is the task's fault.
            self.failures += u32::from(!self.is_fixed || end.is_failure());
            cx.request(frame, Resource::new(2048, 1));
        }
        if self.done == FRAMES {
            cx.finish(FinalStatus::Succeeded, "");
        } else if self.failures == 3 {
            cx.finish(FinalStatus::Failed, "three tasks have failed");
        }
    }
}

fn test(is_fixed: bool) -> Report {
    Suite::job(move |_attempt| Render { is_fixed, done: 0, failures: 0 }).processes(|_| Run::exits(0, secs(900))).run()
}

fn main() {
    println!("With the bug:\n\n{}\nWith the fix:\n\n{}", test(false), test(true));
}

#[test]
fn the_bug_is_found_and_the_fix_passes() {
    assert_eq!(test(false).failed(), [worsted::sim::Trap::PreemptionCountedAsFailure]);
    test(true).assert_passed();
}
