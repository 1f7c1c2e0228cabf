//! A host that drives all three machines itself: a ResourceManager (RM), a NodeManager (NM) and an
//! ApplicationMaster (AM). It prints each step of one application's life.
//!
//! The machines do no I/O and read no clock, so every host is the same loop: perform their outputs until there are
//! none, then move time to the earliest deadline. This one only pretends to have processes and a disk.
//!
//! Run it with `cargo run --example step_by_step`.

use std::error::Error;

use worsted::{
    am::{AmInput, ApplicationMaster, Client, Context, Effect, Ended, Startup},
    nm::{NmConfig, NmInput, NmOutput, NodeManager, Spawn},
    protocol::{ClientProtocol, ContainerManager, Machine, Service, StartContainerRequest},
    records::{Container, ExitStatus, FinalStatus, Launch, NodeId, Resource, Submission, Text, Timestamp},
    rm::{ResourceManager, RmConfig, RmInput, RmOutput, StoredState},
    scheduler::Fifo,
    token::Secret,
};

/// The application: greet everyone, each from a container of their own.
struct Greeter;

impl ApplicationMaster for Greeter {
    type Task = &'static str;
    type Message = ();
    type Notice = ();

    fn on_start(&mut self, cx: &mut Context<Self>) {
        for name in ["Ada", "Grace"] {
            cx.request(name, Resource::new(1024, 1));
        }
    }

    fn on_granted(&mut self, cx: &mut Context<Self>, name: &'static str, container: &Container) {
        cx.start(container.id, Launch::command(format!("echo hello {name}")));
    }

    fn on_ended(&mut self, cx: &mut Context<Self>, _name: &'static str, end: Ended) {
        if end.status != Some(ExitStatus::SUCCESS) {
            cx.finish(FinalStatus::Failed, end.diagnostics);
        } else if cx.tasks().next().is_none() {
            cx.finish(FinalStatus::Succeeded, "");
        }
    }
}

struct Host {
    now: Timestamp,
    store: StoredState,
    rm: ResourceManager,
    nm: NodeManager,
    /// The AM while it runs, and the order that started it.
    am: Option<(Client<Greeter>, Box<Spawn>)>,
}

impl Host {
    /// Does one thing: performs an output or, if there is none, fires the next timers.
    fn step(&mut self) {
        if let Some(output) = self.rm.poll_output() {
            self.perform_for_rm(output);
        } else if let Some(output) = self.nm.poll_output() {
            self.perform_for_nm(output);
        } else if let Some(effect) = self.am.as_mut().and_then(|(am, _)| am.poll_output()) {
            self.perform_for_am(effect);
        } else {
            self.advance_time();
        }
    }

    fn perform_for_rm(&mut self, output: RmOutput) {
        let now = self.now;
        match output {
            // Whatever depends on a write waits for this answer, so a real host can take its time over `fsync`.
            RmOutput::Persist { seq, record } => {
                self.store.apply(record);
                self.rm.handle_input(now, RmInput::Persisted(seq));
            }
            // The AM's container is started by the same call as any other.
            RmOutput::LaunchMaster(order) => {
                let (attempt, request) = (order.attempt, StartContainerRequest::new(&order.container, order.launch));
                let answer = match self.nm.at(now).start_containers(&order.nm_token, vec![request]) {
                    Ok(batch) if batch.failed.is_empty() => RmInput::MasterLaunched(attempt),
                    refused => RmInput::MasterLaunchFailed { attempt, diagnostics: format!("{refused:?}").into() },
                };
                self.rm.handle_input(now, answer);
            }
            RmOutput::StopMaster(order) => {
                drop(self.nm.at(now).stop_containers(&order.nm_token, vec![order.container]))
            }
            RmOutput::Moved(transition) => println!("{now:>5} ms  RM  {transition}"),
            RmOutput::Halt { cause } => unreachable!("only a failed write halts the RM: {cause}"),
        }
    }

    fn perform_for_nm(&mut self, output: NmOutput) {
        let now = self.now;
        match output {
            // Calls are values. A host could as well send them over a network, or lose them on purpose.
            NmOutput::CallRm { call, request } => {
                let reply = self.rm.handle_call(now, request);
                self.nm.handle_input(now, NmInput::RmReply { call, reply });
            }
            NmOutput::Spawn(spawn) => {
                println!("{now:>5} ms  NM  {} runs `{}`", spawn.container, spawn.command);
                let Some(token) = spawn.master_token.clone() else {
                    // A real host would start a process here, and report its exit later.
                    return self.exit(&spawn, ExitStatus::SUCCESS);
                };
                let startup = Startup::new(spawn.container.attempt(), token, &spawn.user);
                let mut am = Client::new(Greeter);
                am.handle_input(now, AmInput::Start(startup.in_container(spawn.container, self.nm.id().clone())));
                self.am = Some((am, spawn));
            }
            NmOutput::Signal { container, .. } => {
                if let Some((_, spawn)) = self.am.take_if(|(_, spawn)| spawn.container == container) {
                    self.exit(&spawn, ExitStatus::SIGTERM);
                }
            }
            NmOutput::Localize(order) => {
                self.nm.handle_input(now, NmInput::Localized { container: order.container, result: Ok(()) });
            }
            NmOutput::Cleanup { .. }
            | NmOutput::CleanupApplication { .. }
            | NmOutput::Stopped(_)
            | NmOutput::Moved(_) => {}
        }
    }

    fn perform_for_am(&mut self, effect: Effect) {
        let now = self.now;
        let answer = match effect {
            Effect::CallRm { call, request } => AmInput::RmReply { call, reply: self.rm.handle_call(now, request) },
            Effect::CallNm { call, request, .. } => AmInput::NmReply { call, reply: self.nm.handle_call(now, request) },
            Effect::Load { call } => AmInput::Loaded { call, result: Ok(None) },
            Effect::Exit(status) => {
                if let Some((_, spawn)) = self.am.take() {
                    self.exit(&spawn, status);
                }
                return;
            }
            other => unreachable!("the greeter has no use for {other:?}"),
        };
        if let Some((am, _)) = &mut self.am {
            am.handle_input(now, answer);
        }
    }

    fn exit(&mut self, spawn: &Spawn, status: ExitStatus) {
        let exited = NmInput::Exited { container: spawn.container, run: spawn.run, status, diagnostics: Text::EMPTY };
        self.nm.handle_input(self.now, exited);
    }

    /// Jumps to the earliest deadline, where a real host would sleep. A machine with nothing due ignores the call.
    fn advance_time(&mut self) {
        let am = self.am.as_mut().map(|(am, _)| am);
        let deadlines = [self.rm.poll_timeout(), self.nm.poll_timeout(), am.as_ref().and_then(|am| am.poll_timeout())];
        self.now = deadlines.into_iter().flatten().min().expect("a node always has a next heartbeat");
        self.rm.handle_timeout(self.now);
        self.nm.handle_timeout(self.now);
        if let Some(am) = am {
            am.handle_timeout(self.now);
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let now = Timestamp::ZERO;
    let mut rm = ResourceManager::new(RmConfig::default().trace(true), Fifo::new(), Secret::from_seed(1), now)?;
    let nm = NodeManager::new(NmConfig::new(NodeId::new("n1", 8041), Resource::new(4096, 4)), now);

    let id = rm.at(now).new_application("alice")?.id;
    let submission = Submission::new("greetings").master(Resource::new(1024, 1)).launch(Launch::command("greeter"));
    rm.at(now).submit_application("alice", id, submission)?;

    let mut host = Host { now, store: StoredState::default(), rm, nm, am: None };
    loop {
        host.step();
        let report = host.rm.at(host.now).application_report("alice", id)?;
        // The node is empty again once the RM has told it to clean up after the application.
        if report.state.is_final() && host.nm.containers().next().is_none() {
            println!("{id} is {} with status {}", report.state, report.final_status);
            assert_eq!(report.final_status, FinalStatus::Succeeded);
            return Ok(());
        }
    }
}

#[test]
fn the_application_succeeds() -> Result<(), Box<dyn Error>> {
    main()
}
